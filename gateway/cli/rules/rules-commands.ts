import type { Command } from 'commander'

export function addRulesCommands(program: Command): void {
  program
    .command('rules')
    .description('work with rules')
    .command('test')
    .description('check a file of rules, play a recording through it, and print what the rules would publish')
    .argument('<file>', 'written like site.yaml')
    .argument('[recording]', 'CSV with time, topic and payload, or the output of watch --json')
    .option('--after <duration>', 'let timers run for this long after the last message')
    .action(async (file, recording, options) => (await import('./test-rules.ts')).testRules(file, recording, options))
}
