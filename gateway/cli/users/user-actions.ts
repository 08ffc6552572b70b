import { generatePassword, hashPassword } from '../../auth/password-hash.ts'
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
  generatePassword?: boolean
  certificateOnly?: boolean
  json?: boolean
}

export async function add(name: string, options: UserOptions): Promise<void> {
  if (!options.passwordStdin && !options.generatePassword && !options.certificateOnly) {
    throw new ConfigError(
      'Give --password-stdin or --generate-password, or --certificate-only for a user with no password.',
    )
  }
  const { user, generated } = await userFrom(name, options)
  await askGateway(configOf(options), 'user add', user)
  report(`Added user ${quote(name)}.`, generated)
}

export async function set(name: string, options: UserOptions): Promise<void> {
  const { config: _, ...changes } = options
  if (Object.keys(changes).length === 0) throw new ConfigError('Nothing to change. See "waypost user set --help".')
  const { user, generated } = await userFrom(name, options)
  const lostIds = await askGateway<string[]>(configOf(options), 'user set', user)
  report(`Changed user ${quote(name)}.`, generated)
  if (lostIds.length > 0)
    console.error(`It no longer goes by ${lostIds.map((id) => quote(id)).join(', ')}: --ids replaces the whole list.`)
}

export async function passwd(name: string, options: UserOptions): Promise<void> {
  if (!options.passwordStdin && !options.generatePassword)
    throw new ConfigError('Give --password-stdin or --generate-password.')
  await set(name, options)
}

export async function remove(name: string, options: UserOptions): Promise<void> {
  await askGateway(configOf(options), 'user remove', (await userFrom(name, options)).user)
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

/** A generated password is alone on standard output, for a script to take. */
function report(outcome: string, generated: string | undefined): void {
  if (generated !== undefined) console.error(`${outcome} Its password is shown only this once.`)
  console.log(generated ?? outcome)
}

/** The password is hashed here, so that it never leaves this process. */
async function userFrom(name: string, options: UserOptions): Promise<{ user: object; generated: string | undefined }> {
  const made = options.generatePassword ? generatePassword() : undefined
  const user = {
    name: checkedOption('the user name', nameSchema, name),
    role: checkedOption('--role', role.optional(), options.role),
    read: options.clearRead ? null : checkedOption('--read', filters.optional(), options.read),
    write: options.clearWrite ? null : checkedOption('--write', filters.optional(), options.write),
    ids: options.clearIds ? [] : checkedOption('--ids', clientIds.optional(), options.ids),
    code: options.code,
    passwordHash: options.passwordStdin ? await hashPassword(await readPassword()) : made?.passwordHash,
  }
  return { user, generated: made?.password }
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
