import { type Command, Option } from 'commander'

const CONFIG = ['--config <file>', "the gateway's waypost.yaml"] as const

export function addSetupCommands(program: Command): void {
  const join = new Option('--join <token>', 'join a site, with the token from "gateway invite"; - reads standard input')
  program
    .command('init')
    .description('make a site, with its secret, certificate authority and first admin; or join one')
    .option('--config <file>', 'the file to write; by default $WAYPOST_CONFIG, else ./waypost.yaml')
    .addOption(join.conflicts(['name', 'dnsName', 'admin', 'passwordStdin']))
    .option('--name <name>', "this gateway's name; by default the host name")
    .option('--dns-name <name>', 'one DNS name for all gateways of the site; by default a new .local name')
    .option('--admin <name>', "the first admin's name; by default admin")
    .option('--password-stdin', "read the admin's password from standard input")
    .option('--data <folder>', 'the data folder; by default $STATE_DIRECTORY, else "data" beside the file')
    .option('--listen <address>', 'the address to listen on', '0.0.0.0')
    .option('--no-mdns', 'do not announce the gateway on the local network')
    .option('--no-radio', 'do not use a Bluetooth radio')
    .option('--force', 'set aside the configuration and data that are there')
    .action(async (options) => (await import('./init.ts')).init(options))

  program
    .command('certificate')
    .description("print the certificate of the site's authority, for handsets to trust")
    .option(...CONFIG)
    .option('--replace', 'give the site a new authority first, as after a gateway was stolen')
    .action(async (options) => (await import('../certificates/print-certificate.ts')).printCertificate(options))

  program
    .command('backup <file>')
    .description("write the gateway's data and configuration to one file, also while it runs")
    .option(...CONFIG)
    .option('--force', 'replace the file if it exists')
    .action(async (file, options) => (await import('../backup/backup.ts')).backup(file, options))

  program
    .command('restore <file>')
    .description('fill a new data folder from a backup')
    .option('--config <file>', "the gateway's waypost.yaml; if it is missing, the backup's is written there")
    .option('--force', 'set aside the data that is there')
    .action(async (file, options) => (await import('../backup/restore.ts')).restore(file, options))
}
