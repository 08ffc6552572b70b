import { unescape as percentDecoded } from 'node:querystring'
import { checkServerIdentity, type PeerCertificate } from 'node:tls'
import { jetstreamManager } from '@nats-io/jetstream'
import {
  type Authenticator,
  jwtAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
  nkeyAuthenticator,
  nkeys,
  tokenAuthenticator,
  usernamePasswordAuthenticator,
} from '@nats-io/transport-node'
import type { Dial } from '../../overlay/backbone/cluster.ts'
import { connect } from './connect.ts'
import { type ClusterParts, NatsCluster } from './nats-cluster.ts'
import { ensureResources } from './resources.ts'
import type { RouteBy } from './selectors.ts'

const CONNECT_TIMEOUT_MS = 5000
const REQUEST_TIMEOUT_MS = 4000
const PING_MS = 10_000
const CLUSTER_REPLICAS = 3

interface NatsSettings {
  /** Names the connection in the cluster's monitoring. */
  name: string
  urls: string[]
  /** Files. They are read at each dial, so that they can be replaced without a restart. */
  credentials?: string | undefined
  ca?: string | undefined
  cert?: string | undefined
  key?: string | undefined
  readText(path: string): string
  replicas?: number | undefined
  ageMs: number
  sizeBytes: number
  routeBy?: RouteBy | undefined
}

export function dialNats(settings: NatsSettings, parts: ClusterParts): Dial {
  return ({ opened, lost }) => {
    let connection: NatsConnection | undefined
    const onLost = (error: unknown): void => {
      connection?.close().catch(() => {})
      setImmediate(lost, explain(error))
    }
    const open = async (): Promise<NatsCluster> => {
      connection = await connect(optionsFor(settings))
      void connection.closed().then((error) => onLost(error ?? new Error('no server of the cluster answers')))
      if (!connection.info?.jetstream && !connection.info?.cluster) throw new Error('its server runs without JetStream')
      const manager = await jetstreamManager(connection, { timeout: REQUEST_TIMEOUT_MS })
      const replicas = settings.replicas ?? (connection.info?.cluster ? CLUSTER_REPLICAS : 1)
      const resources = await ensureResources(manager, { ...settings, replicas })
      const cluster = new NatsCluster(
        { ...resources, connection, manager, routeBy: settings.routeBy ?? {}, onLost },
        parts,
      )
      await cluster.start()
      return cluster
    }
    open().then((cluster) => setImmediate(opened, cluster), onLost)
  }
}

function optionsFor({ name, urls, credentials, ca, cert, key, readText }: NatsSettings): NodeConnectionOptions {
  const parsed = urls.map((url) => new URL(url))
  const files = Object.entries({ ca, cert, key }).flatMap(([use, path]) => (path ? [[use, readText(path)]] : []))
  const secure = files.length > 0 || parsed.some(({ protocol }) => protocol === 'tls:')
  const hosts = parsed.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ''))
  let verified = false
  // The client's own choice of name is localhost for an address, and another server's for one that it has learned.
  const checkHosts = (_name: string, certificate: PeerCertificate): Error | undefined => {
    const errors = hosts.map((host) => checkServerIdentity(host, certificate))
    verified = errors.includes(undefined)
    return verified ? undefined : errors[0]
  }
  // The client goes on in the clear if the greeting, which anybody on the way can change, has `"tls_available": 1`.
  const requireTls: Authenticator = () => {
    if (secure && !verified) throw new Error('its server has not started TLS')
    verified = false
  }
  return {
    name: `waypost ${name}`,
    servers: parsed.map(({ host }) => host),
    authenticator: [
      requireTls,
      ...loginInUrl(parsed),
      ...(credentials ? [loginInFile(credentials, readText(credentials))] : []),
    ],
    ...(secure && { tls: { ...Object.fromEntries(files), ...{ checkServerIdentity: checkHosts } } }),
    timeout: CONNECT_TIMEOUT_MS,
    pingInterval: PING_MS,
    // Enough to reach the cluster's other servers. Beyond that the site dials anew, perhaps from another member.
    maxReconnectAttempts: 2,
    noAsyncTraces: true,
  }
}

function loginInUrl(urls: readonly URL[]): Authenticator[] {
  const { username = '', password = '' } = urls.find((url) => url.username !== '') ?? {}
  const [user, pass] = [percentDecoded(username), percentDecoded(password)]
  return user === '' ? [] : [pass === '' ? tokenAuthenticator(user) : usernamePasswordAuthenticator(user, pass)]
}

/** The client's own parser needs the marker lines just as `nsc` writes them. */
function loginInFile(path: string, text: string): Authenticator {
  const seed = /^\s*(SU[A-Z2-7]{56})\s*$/m.exec(text)?.[1]
  if (seed === undefined) throw new Error(`${path} is neither a .creds file nor a user's nkey seed`)
  try {
    nkeys.fromSeed(Buffer.from(seed))
  } catch {
    throw new Error(`the nkey seed in ${path} is damaged`)
  }
  if (!text.includes('NATS USER JWT')) return nkeyAuthenticator(Buffer.from(seed))
  // Its signature has 64 bytes.
  const jwt = /^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]{86})\s*$/m.exec(text)?.[1]
  if (jwt === undefined) throw new Error(`the JWT in ${path} is damaged, or is not on one line`)
  return jwtAuthenticator(jwt, Buffer.from(seed))
}

function explain(error: unknown): string {
  const { message = String(error), name } = error as Partial<Error>
  if (name === 'AuthorizationError')
    return 'it refuses the login. Check overlay.nats.credentials, or the user in the URL'
  if (name === 'TimeoutError') return 'it does not answer, or too few of its servers are up'
  if (name === 'JetStreamNotEnabled') return 'JetStream is not enabled for this account, or is not ready'
  return message.replace(/\.$/, '')
}
