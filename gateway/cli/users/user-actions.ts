import { hashPassword } from '../../auth/password-hash.ts'
import { quote } from '../../base/refusal.ts'
import { ConfigError } from '../../config/config-error.ts'
import { type Config, loadConfig } from '../../config/load-config.ts'
import { clientIds, filters, type ListedUser, role } from '../../services/user-changes.ts'
import { name as nameSchema } from '../../site/setting-schemas.ts'
import { askGateway } from '../ask-gateway.ts'
import { checkedOption } from '../checked-option.ts'
import { textTable } from '../text-table.ts'
import { readPasswordFile } from './password-file.ts'
import { readPassword } from './password-input.ts'

interface UserOptions {
  config?: string
  role?: string
  read?: string[]
  write?: string[]
  ids?: string[]
  code?: boolean
  clearIds?: boolean
  clearRead?: boolean
  clearWrite?: boolean
  passwordStdin?: boolean
  certificateOnly?: boolean
  json?: boolean
}

export async function add(name: string, options: UserOptions): Promise<void> {
  if (!options.passwordStdin && !options.certificateOnly) {
    throw new ConfigError('Give --password-stdin, or --certificate-only for a user with no password.')
  }
  await askGateway(configOf(options), 'user add', await userFrom(name, options))
  console.log(`Added user ${quote(name)}.`)
}

export async function set(name: string, options: UserOptions): Promise<void> {
  const { config: _, ...changes } = options
  if (Object.keys(changes).length === 0) throw new ConfigError('Nothing to change. See "waypost user set --help".')
  const lostIds = await askGateway<string[]>(configOf(options), 'user set', await userFrom(name, options))
  console.log(`Changed user ${quote(name)}.`)
  if (lostIds.length > 0)
    console.error(`It no longer goes by ${lostIds.map((id) => quote(id)).join(', ')}: --ids replaces the whole list.`)
}

export async function remove(name: string, options: UserOptions): Promise<void> {
  await askGateway(configOf(options), 'user remove', await userFrom(name, options))
  console.log(`Removed user ${quote(name)}.`)
}

export async function list(options: UserOptions): Promise<void> {
  const users = await askGateway<ListedUser[]>(configOf(options), 'user list')
  console.log(options.json ? JSON.stringify(users) : table(users))
}

export async function importFile(file: string, options: UserOptions): Promise<void> {
  const request = { role: checkedOption('--role', role, options.role), rows: readPasswordFile(file) }
  const added = await askGateway<number>(configOf(options), 'user import', request)
  const kept = request.rows.length - added
  const rest = kept > 0 ? ` Already there: ${kept}.` : ''
  console.log(`Added ${added} ${added === 1 ? 'user' : 'users'} with the role ${request.role}.${rest}`)
}

function configOf(options: UserOptions): Config {
  return loadConfig(options.config).config
}

/** The password is hashed here, so that it never leaves this process. */
async function userFrom(name: string, options: UserOptions): Promise<Record<string, unknown>> {
  return {
    name: checkedOption('the user name', nameSchema, name),
    role: checkedOption('--role', role.optional(), options.role),
    read: options.clearRead ? null : checkedOption('--read', filters.optional(), options.read),
    write: options.clearWrite ? null : checkedOption('--write', filters.optional(), options.write),
    ids: options.clearIds ? [] : checkedOption('--ids', clientIds.optional(), options.ids),
    code: options.code,
    passwordHash: options.passwordStdin ? await hashPassword(await readPassword()) : undefined,
  }
}

function table(users: ListedUser[]): string {
  const headings = ['NAME', 'ROLE', 'PASSWORD', 'READ', 'WRITE', 'IDS']
  const cells = ({
    name,
    role,
    inherited,
    code,
    password,
    read = ['-'],
    write = ['-'],
    ids = ['-'],
  }: ListedUser): string[] => [
    name,
    `${role}${code ? ' +code' : ''}${inherited ? ' (inherited)' : ''}`,
    password ? 'yes' : 'no',
    read.join(' '),
    write.join(' '),
    ids.join(' '),
  ]
  return textTable(headings, users.map(cells))
}
