import { type Command, Option } from 'commander'
import { roles } from '../../site/users/user.ts'

const actions = (): Promise<typeof import('./user-actions.ts')> => import('./user-actions.ts')
const collect = (filter: string, earlier: string[] = []): string[] => [...earlier, filter]

const ROLE = ['--role <role>', roles.join(', ')] as const
const PASSWORD = ['--password-stdin', 'read the password from standard input'] as const
const generate = (): Option =>
  new Option('--generate-password', 'make a random password, which is quick to check, and print it').conflicts(
    'passwordStdin',
  )
const READ = ['--read <filter>', 'read only these topics; may be repeated', collect] as const
const WRITE = ['--write <filter>', 'publish only on these topics; may be repeated', collect] as const
const CODE = ['--code', 'let it submit active subscriptions, whose code the gateways run'] as const
const IDS = [
  '--ids <pattern>',
  'client ids by which alerts, carriedBy and scopes may know it; * is any text; may be repeated',
  collect,
] as const

export function addUserCommands(program: Command): void {
  const user = program.command('user').description('manage who may connect, whether or not the gateway is running')
  const command = (usage: string, description: string): Command =>
    user.command(usage).description(description).option('--config <file>', "the gateway's waypost.yaml")

  command('add <name>', 'add a user')
    .requiredOption(...ROLE)
    .option(...PASSWORD)
    .addOption(generate())
    .addOption(
      new Option('--certificate-only', 'give the user no password').conflicts(['passwordStdin', 'generatePassword']),
    )
    .option(...READ)
    .option(...WRITE)
    .option(...IDS)
    .option(...CODE)
    .action(async (name, options) => (await actions()).add(name, options))

  command('set <name>', "change a user's role, lists or password; a list that is given replaces the old one")
    .option(...ROLE)
    .option(...PASSWORD)
    .addOption(generate())
    .option(...READ)
    .option(...WRITE)
    .option(...IDS)
    .option(...CODE)
    .option('--no-code', 'take that right away, and end its active subscriptions')
    .addOption(new Option('--clear-read', 'take the read list away').conflicts('read'))
    .addOption(new Option('--clear-write', 'take the write list away').conflicts('write'))
    .addOption(new Option('--clear-ids', 'let it go by its name alone').conflicts('ids'))
    .action(async (name, options) => (await actions()).set(name, options))

  command('passwd <name>', "change a user's password, and disconnect its clients")
    .option(...PASSWORD)
    .addOption(generate())
    .action(async (name, options) => (await actions()).passwd(name, options))

  command('remove <name>', 'remove a user, disconnect its clients and end their sessions').action(
    async (name, options) => (await actions()).remove(name, options),
  )

  command('list', 'list the users')
    .option('--json', 'print JSON')
    .action(async (options) => (await actions()).list(options))

  command('import <file>', 'add the users of a Mosquitto password file, with their passwords')
    .option(...ROLE, 'service')
    .action(async (file, options) => (await actions()).importFile(file, options))
}
