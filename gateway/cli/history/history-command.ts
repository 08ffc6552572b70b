import { type Command, Option } from 'commander'

export function addHistoryCommand(program: Command): void {
  program
    .command('history')
    .description("print past messages from the site's archives and logs")
    .argument('<filter>', 'a topic filter, with $where or $near if wanted')
    .option('--config <file>', "the gateway's waypost.yaml")
    .option('--from <time>', 'ISO 8601 (UTC if it has no zone), or how long ago')
    .option('--to <time>', 'up to, and not including, this time')
    .addOption(new Option('--csv', 'print CSV').conflicts(['json', 'gpx']))
    .addOption(new Option('--json', 'print JSON lines').conflicts('gpx'))
    .option('--gpx', 'print the messages that have coordinates as GPX tracks')
    .action(async (filter, options) => (await import('./print-history.ts')).printHistory(filter, options))
}
