import { randomBytes, randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { hostname } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { text } from 'node:stream/consumers'
import { hashPassword } from '../../auth/password-hash.ts'
import { mdnsHostOf } from '../../config/host-name.ts'
import { type Config, loadConfig } from '../../config/load-config.ts'
import { dnsName, hostName } from '../../config/network-addresses.ts'
import { DEFAULT_ARCHIVE_TEXT } from '../../services/archive/archive-defaults.ts'
import { givenHosts } from '../../services/certificates/own-hosts.ts'
import { replaceAuthority } from '../../services/certificates/site-authority.ts'
import { name as nameSchema } from '../../site/setting-schemas.ts'
import { lockFreshFolder } from '../../store/fresh-folder.ts'
import { checkedOption } from '../checked-option.ts'
import { useFolder } from '../use-folder.ts'
import { adminPassword } from './admin-password.ts'
import { configPathOf, DraftFile } from './draft-file.ts'
import { consoleUrl, FIRST_SITE_FILE, type FirstSettings, firstConfig } from './first-config.ts'
import { readToken } from './join-token.ts'

interface InitOptions {
  config?: string
  join?: string
  name?: string
  dnsName?: string
  admin?: string
  passwordStdin?: boolean
  data?: string
  listen: string
  mdns: boolean
  radio: boolean
  force?: boolean
}

export async function init(options: InitOptions): Promise<void> {
  const path = configPathOf(options)
  const settings = await settingsFrom(options)
  const admin = checkedOption('--admin', nameSchema, options.admin ?? 'admin')
  if (existsSync(path) && !options.force) {
    throw new Error(`${path} exists already. To start afresh, setting it and the gateway's data aside, add --force.`)
  }
  const password = options.join === undefined ? await adminPassword(admin, options.passwordStdin === true) : undefined
  const siteFile = join(dirname(path), 'site.yaml')
  const writesSite = password !== undefined && !existsSync(siteFile)
  const draft = new DraftFile(path, firstConfig(settings))
  try {
    const { config } = loadConfig(draft.path)
    lockFreshFolder(config.data, options.force === true, (aside) =>
      console.error(`The former data is now in ${aside}.`),
    )()
    if (password) await found(config, admin, password.bytes)
    if (writesSite) new DraftFile(siteFile, FIRST_SITE_FILE).install()
    const aside = draft.install()
    if (aside) console.error(`The former configuration is now ${aside}.`)
  } finally {
    draft.discard()
  }
  console.log(
    `Wrote ${path}. Gateway "${settings.name}" ${password ? 'is the first of a new site' : 'will join its site'}.`,
  )
  if (password) console.log(`Admin: ${admin}`)
  if (password?.generated) console.log(`Password, shown only now: ${password.bytes}`)
  if (writesSite) console.log(`${DEFAULT_ARCHIVE_TEXT} To change that, edit "archive" in ${siteFile}.`)
  else if (password) console.log(`${siteFile} is kept as it is, and its "archive" says what is archived.`)
  if (settings.mdns) console.log(`On the local network it is ${mdnsHostOf(settings.name)}.`)
  console.log('Start its service, or "waypost run --config" with that file.')
  console.log(`Its console is then at ${consoleUrl(settings)}`)
  console.log('A browser warns until it trusts the certificate that "waypost certificate" prints.')
}

async function settingsFrom(options: InitOptions): Promise<FirstSettings> {
  const own = {
    // Written out, since a command outside the service has no STATE_DIRECTORY.
    data: options.data === undefined ? process.env.STATE_DIRECTORY?.split(':')[0] || 'data' : resolve(options.data),
    host: checkedOption('--listen', hostName, options.listen),
    mdns: options.mdns,
    radio: options.radio,
  }
  if (options.join !== undefined) {
    const { name, secret, mesh, shared } = readToken(options.join === '-' ? await text(process.stdin) : options.join)
    return { ...own, name, secret, mesh, shared, site: undefined }
  }
  return {
    ...own,
    name: checkedOption('--name', nameSchema, options.name ?? (hostname().split('.')[0] || 'waypost')),
    secret: randomBytes(32).toString('hex'),
    mesh: undefined,
    shared: checkedOption('--dns-name', dnsName, options.dnsName ?? `site-${randomBytes(3).toString('hex')}.local`),
    site: 'site.yaml',
  }
}

async function found(config: Config, admin: string, password: Buffer): Promise<void> {
  const passwordHash = await hashPassword(password)
  await useFolder(config, async (core) => {
    core.registry.set('users', admin, { role: 'admin', ids: [], passwordHash, incarnation: randomUUID() })
    await replaceAuthority(core, givenHosts(config))
    await new Promise<void>((settled) => core.journal.whenSettled(settled))
    if (core.journal.problem !== undefined) throw new Error(`cannot write to ${config.data}: ${core.journal.problem}`)
  })
}
