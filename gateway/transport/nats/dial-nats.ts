import { readFileSync } from 'node:fs'
import { unescape as percentDecoded } from 'node:querystring'
import { checkServerIdentity, type PeerCertificate } from 'node:tls'
import { jetstreamManager } from '@nats-io/jetstream'
import {
  type Authenticator,
  connect,
  credsAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
  nkeyAuthenticator,
  tokenAuthenticator,
  usernamePasswordAuthenticator,
} from '@nats-io/transport-node'
import type { Dial } from '../../overlay/backbone/cluster.ts'
import { type ClusterParts, NatsCluster } from './nats-cluster.ts'
import { ensureResources } from './resources.ts'

const CONNECT_TIMEOUT_MS = 5000
const REQUEST_TIMEOUT_MS = 4000
const PING_MS = 10_000
const CLUSTER_REPLICAS = 3

export interface NatsSettings {
  /** Names the connection in the cluster's monitoring. */
  name: string
  urls: string[]
  /** Files. They are read at each dial, so that they can be replaced without a restart. */
  credentials?: string | undefined
  ca?: string | undefined
  cert?: string | undefined
  key?: string | undefined
  replicas?: number | undefined
  ageMs: number
  sizeBytes: number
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
      const cluster = new NatsCluster({ ...resources, connection, manager, onLost }, parts)
      await cluster.learnTime()
      return cluster
    }
    open().then((cluster) => setImmediate(opened, cluster), onLost)
  }
}

function optionsFor({ name, urls, credentials, ca, cert, key }: NatsSettings): NodeConnectionOptions {
  const parsed = urls.map((url) => new URL(url))
  const files = Object.entries({ ca, cert, key }).flatMap(([use, path]) =>
    path ? [[use, readFileSync(path, 'utf8')]] : [],
  )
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
    authenticator: [requireTls, ...authenticatorsFor(parsed, credentials)],
    ...(secure && { tls: { ...Object.fromEntries(files), ...{ checkServerIdentity: checkHosts } } }),
    timeout: CONNECT_TIMEOUT_MS,
    pingInterval: PING_MS,
    // Enough to reach the cluster's other servers. Beyond that the site dials anew, perhaps from another member.
    maxReconnectAttempts: 2,
    reconnectTimeWait: 250,
    noAsyncTraces: true,
  }
}

function authenticatorsFor(urls: readonly URL[], credentials: string | undefined): Authenticator[] {
  const { username = '', password = '' } = urls.find((url) => url.username !== '') ?? {}
  const [user, pass] = [percentDecoded(username), percentDecoded(password)]
  const inUrl = user === '' ? [] : [pass === '' ? tokenAuthenticator(user) : usernamePasswordAuthenticator(user, pass)]
  if (credentials === undefined) return inUrl
  const text = readFileSync(credentials, 'utf8').replaceAll('\r', '')
  const seed = /^\s*(SU[A-Z2-7]{56})\s*$/m.exec(text)?.[1]
  if (seed === undefined) throw new Error(`${credentials} is neither a .creds file nor a user's nkey seed`)
  const hasJwt = text.includes('BEGIN NATS USER JWT')
  return [...inUrl, hasJwt ? credsAuthenticator(Buffer.from(`${text}\n`)) : nkeyAuthenticator(Buffer.from(seed))]
}

function explain(error: unknown): string {
  const { message = String(error), name } = error as Partial<Error>
  if (name === 'AuthorizationError')
    return 'it refuses the login. Check overlay.nats.credentials, or the user in the URL'
  if (name === 'TimeoutError') return 'it does not answer, or too few of its servers are up'
  if (name === 'JetStreamNotEnabled') return 'JetStream is not enabled for this account, or is not ready'
  return message.replace(/\.$/, '')
}
