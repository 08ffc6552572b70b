import type { z } from 'zod'
import { type ChosenLimits, fixedLimits, PARTS_OF_MEMORY } from '../broker/limits.ts'
import { tokenize } from '../filters/conditions/condition-tokens.ts'
import {
  count,
  durationMs,
  flag,
  list,
  name,
  named,
  oneOf,
  scalar,
  section,
  serverUrl,
  sizeBytes,
  switchable,
  text,
  topicFilter,
} from '../site/setting-schemas.ts'
import { brokerUrl, natsUrls } from './login-urls.ts'
import { agentsAddress, consoleAddress, dnsName, hostAndPort, hostName, listener } from './network-addresses.ts'

const MIN_SECRET_LENGTH = 32

/** As `prefault`, for a default written as it would be in the file. */
function orDefault<Schema extends z.ZodType>(schema: Schema, written: unknown): z.ZodPrefault<Schema> {
  return schema.prefault(written as never)
}

const baud = scalar('a baud rate such as 9600', (written) => count.safeParse(written).data)
const baudOrAuto = scalar<number | 'auto'>('a baud rate such as 9600, or auto', (written) =>
  written.toLowerCase() === 'auto' ? 'auto' : count.safeParse(written).data,
)

const secret = scalar(
  `at least ${MIN_SECRET_LENGTH} characters`,
  (written) => (written.length >= MIN_SECRET_LENGTH ? written : undefined),
  { secret: true },
)

const mqtt = section({
  listen: orDefault(list(listener), 'mqtt://127.0.0.1:1883').describe(
    'Where clients connect. Port 0 takes any free port; an IPv6 host goes in brackets.',
  ),
  anonymous: orDefault(oneOf(['loopback', 'never', 'always']), 'loopback').describe(
    'From where a client may connect without being a user.',
  ),
  tls: section({
    cert: text.describe(
      "The certificate file for `mqtts://` and `wss://`. Without `tls`, the site's authority issues one.",
    ),
    key: text.describe('Its private key file.'),
    ca: text.optional().describe("The file of the authority that signs clients' certificates."),
  }).optional(),
  aedes: section({
    listen: orDefault(list(listener), 'mqtt://127.0.0.1:1884').describe(
      'Further listeners, which aedes serves for a [plugin](../guides/plugins.md). MQTT 3.1 and 3.1.1 only.',
    ),
    module: text.optional().describe('The JavaScript file whose default export is given the aedes instance.'),
  }).optional(),
})

const webConsole = section({
  listen: orDefault(consoleAddress, '127.0.0.1:8080').describe(
    "The web console. `https://` uses the MQTT listeners' certificate. `console: false` turns it off.",
  ),
  names: list(dnsName).optional().describe('Public DNS names that it answers to, besides those in its certificate.'),
})

const dns = section({
  shared: dnsName.optional().describe('One name for all gateways of the site. Each has it in its certificate.'),
  names: list(hostName).optional().describe("Further names and addresses for this gateway's certificate."),
  mdns: orDefault(flag, false).describe('Announces the gateway on its local networks, and finds other members there.'),
})

const buffers = section({
  messages: orDefault(count, 100_000).describe('The most messages kept for one session.'),
  size: orDefault(sizeBytes, '64MB').describe('The most bytes kept for one session.'),
  age: orDefault(durationMs, '7d').describe('How long a message is kept for a session.'),
}).transform(({ messages, size, age }) => ({ messages, sizeBytes: size, ageMs: age }))

const history = section({
  size: orDefault(sizeBytes, '256MB').describe('The most bytes kept of messages that no session waits for.'),
  age: orDefault(durationMs, '24h').describe('How long those are kept.'),
}).transform(({ size, age }) => ({ sizeBytes: size, ageMs: age }))

/** Narrows `schema` to a range. The ends are written as they would be in the file. */
function between(schema: z.ZodType<number>, least: string, most: string): z.ZodType<number> {
  return scalar(`${least} to ${most}`, (written) => {
    const value = schema.safeParse(written).data
    return value !== undefined && value >= schema.parse(least) && value <= schema.parse(most) ? value : undefined
  })
}

function countLimit(name: keyof typeof fixedLimits, most: number): z.ZodPrefault<z.ZodType<number>> {
  return orDefault(between(count, '1', String(most)), fixedLimits[name])
}

function sizeLimit(name: keyof typeof PARTS_OF_MEMORY, what: string): z.ZodType<number | undefined> {
  return between(sizeBytes, '1B', '64GB')
    .optional()
    .describe(`${what} By default ${Math.round(1000 * PARTS_OF_MEMORY[name]) / 10}% of \`memory\`.`)
}

// The ceilings keep one packet within the log's memory, and parsers and indexes within the stack.
const limits = section({
  memory: between(sizeBytes, '16MB', '1000GB')
    .optional()
    .describe(
      "What the [memory limits](guarantees.md#memory) follow from. By default a third of the machine's, or the heap's limit.",
    ),
  sessionsSize: sizeLimit('sessionsSize', 'Memory for sessions, with their connections and wills.'),
  subscriptionsSize: sizeLimit('subscriptionsSize', 'Memory for subscriptions.'),
  retainedSize: sizeLimit('retainedSize', 'Memory for retained messages.'),
  ruleStateSize: sizeLimit('ruleStateSize', "Memory for the state of the site's rules."),
  clientRulesSize: sizeLimit('clientRulesSize', "Memory for clients' rules, scopes and tasks, with their state."),
  backlogSize: sizeLimit('backlogSize', 'Memory for all buffers, at 4 bytes a waiting message.'),
  transitSize: sizeLimit('transitSize', 'Memory for packets that are partly received or sent.'),
  packetSize: orDefault(between(sizeBytes, '100B', '10MB'), `${fixedLimits.packetSize / 1e6}MB`).describe(
    'The largest packet that a client may send.',
  ),
  topicDepth: countLimit('topicDepth', 512).describe('Levels in a topic or filter, not counting prefixes.'),
  conditionLength: countLimit('conditionLength', 16_384).describe('Characters in a `$where` condition.'),
  conditionNesting: countLimit('conditionNesting', 128).describe('Parentheses, `not` and signs inside one another.'),
  likeCost: countLimit('likeCost', 1024).describe(
    "Characters after the first `%`, over a condition's `like` patterns.",
  ),
  subscriptions: countLimit('subscriptions', 1_000_000).describe('Subscriptions of one session.'),
  sessions: between(count, '1', '1000000')
    .optional()
    .describe('Sessions, including those that are away. By default only `sessionsSize` bounds them.'),
  absence: orDefault(between(durationMs, '1s', '36500d'), `${fixedLimits.absenceMs / 86_400_000}d`).describe(
    'How long a client may stay away before its session ends, whatever expiry it has asked for.',
  ),
  connections: between(count, '1', '1000000')
    .optional()
    .describe('Open connections, over all listeners. By default one for each 80 KiB of `memory`.'),
  keepAlive: orDefault(between(durationMs, '1s', '18h'), `${fixedLimits.keepAliveMs / 1000}s`).describe(
    'MQTT 5 clients that name a longer keep-alive are told to use this one.',
  ),
}).transform(
  ({ absence, keepAlive, ...rest }): ChosenLimits => ({
    ...rest,
    absenceMs: absence,
    keepAliveMs: Math.round(keepAlive / 1000) * 1000,
  }),
)

const nats = section({
  credentials: text.optional().describe("A `.creds` file, or a file with a user's nkey seed."),
  ca: text
    .optional()
    .describe("The file of the authority that signed the servers' certificates, if that is a private one."),
  cert: text.optional().describe("This gateway's certificate file, if the servers ask for one."),
  key: text.optional().describe('Its private key file.'),
  replicas: between(count, '1', '5').optional().describe('For making the streams. By default 3 in a cluster, else 1.'),
  age: between(durationMs, '1s', '3650d')
    .optional()
    .describe('For making the stream: how long it keeps a message. By default 7d.'),
  size: between(sizeBytes, '1MB', '1000000GB')
    .optional()
    .describe('For making the stream: how much it keeps. By default 1GB.'),
})

const MAX_FIELD_LENGTH = 64

/** Written as in a `$where`. */
const fieldPath = scalar('a field such as depot or job.depot', (written) => {
  try {
    const [token, end] = tokenize(written)
    const isField = token?.type === 'name' && end?.type === 'end' && !written.startsWith('$')
    return isField && written.length <= MAX_FIELD_LENGTH ? token.path : undefined
  } catch {
    return undefined
  }
})

const overlay = section({
  listen: hostAndPort(7883).optional().describe('Where other gateways connect.'),
  secret: secret.optional().describe('Shared by the gateways of a site.'),
  mesh: list(hostAndPort(7883)).optional().describe('Any members of the site; the rest are learned.'),
  uplink: section({
    to: hostAndPort(7883).describe('The parent gateway.'),
    key: text.describe('The key that the parent issued for this link.'),
  }).optional(),
  backbone: natsUrls
    .refine((urls) => urls.length > 0, { error: 'needs at least one URL.' })
    .optional()
    .describe('Servers of the NATS JetStream cluster that [joins sites](../guides/backbone.md); the rest are learned.'),
  nats: nats.optional(),
  routeBy: named(list(fieldPath), topicFilter)
    .optional()
    .describe(
      'For each topic filter, the fields by which [the backbone filters](../guides/backbone.md#filtering) what this site sends.',
    ),
  sharedUsers: list(name)
    .optional()
    .describe('Users who are the same people at every site that lists them, such as `staff-*`. Their sessions roam.'),
  export: list(topicFilter)
    .optional()
    .describe('What may leave. Without it, nothing goes to a backbone, and the invitation alone limits an uplink.'),
})

const ble = section({
  driver: orDefault(oneOf(['auto', 'hci', 'uart', 'bluez']), 'auto').describe(
    '`hci` is a radio that the kernel knows; `uart` is an HCI controller on a serial port; `bluez` shares a radio with other programs.',
  ),
  device: text.optional().describe('The serial port for `uart`, or an adapter such as `hci1`.'),
  baud: baud.optional().describe('The speed of the serial port for `uart`.'),
})

const gps = section({
  port: text.optional().describe('The serial port of an NMEA receiver.'),
  baud: orDefault(baudOrAuto, 'auto').describe('The speed of that port.'),
  gpsd: hostAndPort(2947).optional().describe('A gpsd to read instead of a port.'),
  track: durationMs.optional().describe('How often a point is added to `waypost/track/<name>`; by default 30s.'),
}).transform(({ track, ...rest }): typeof rest & { trackMs?: number } =>
  track === undefined ? rest : { ...rest, trackMs: track },
)

const broker = section({
  url: brokerUrl.describe('Another MQTT broker to bridge to, with `user:password@` if it needs them.'),
  ca: text.optional().describe('The file of the authority that signed its certificate, if that is a private one.'),
  in: list(topicFilter).optional().describe('What to take from it.'),
  out: list(topicFilter).optional().describe('What to send to it.'),
})

const adapters = section({
  ble: switchable(ble).optional(),
  gps: switchable(gps).optional(),
  brokers: list(broker)
    .refine((all) => new Set(all.map(({ url }) => new URL(url).host)).size === all.length, {
      error: 'a broker may be listed only once.',
    })
    .optional(),
})

const homeassistant = section({
  discovery: orDefault(flag, true).describe('Announces devices to Home Assistant.'),
})

const platform = section({
  user: name.describe('The user as whom the platform logs in, with a password or a certificate.'),
  url: serverUrl(['http', 'https']).describe("The platform's HTTP transport. All that is for its agents goes here."),
})

const agents = section({
  listen: orDefault(agentsAddress, '127.0.0.1:7778').describe(
    "Where [agent platforms](../guides/agents.md) post. `https://` uses the MQTT listeners' certificate.",
  ),
  platforms: list(platform).refine((all) => new Set(all.map(({ user }) => user)).size === all.length, {
    error: 'each platform needs a user of its own.',
  }),
})

/** waypost.yaml. `loadConfig` adds the defaults that depend on the machine. */
export const configSchema = section({
  name: name.optional().describe('This gateway, and its radio under `receivers`. Default: the short host name.'),
  data: text
    .optional()
    .describe(
      'The data folder. Default: `$STATE_DIRECTORY`, else `data` beside this file; with no file, `waypost` in `$XDG_STATE_HOME` or `~/.local/state`.',
    ),
  site: text.optional().describe('The site file.'),
  mqtt: orDefault(mqtt, {}),
  console: orDefault(switchable(webConsole), {}).transform((settings) => settings ?? (false as const)),
  dns: orDefault(dns, {}),
  buffers: orDefault(buffers, {}),
  history: orDefault(history, {}),
  limits: orDefault(limits, {}),
  overlay: overlay.optional(),
  adapters: orDefault(adapters, {}),
  homeassistant: switchable(homeassistant).optional(),
  agents: agents.optional(),
})

export type Settings = z.output<typeof configSchema>
