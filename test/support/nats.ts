import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { jetstreamManager } from '@nats-io/jetstream'
import { connect, nkeys } from '@nats-io/transport-node'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { eventually, startGateway, temporaryFolder } from './gateway-process.ts'
import { freePort } from './ports.ts'
import { stockClient } from './stock-client.ts'

/** The real nats-server with JetStream, on loopback. It keeps its port and its streams across `kill` and `start`. */
export async function startNats(extra = '', { name = 'nats', atEnd = onTestFinished } = {}) {
  const folder = temporaryFolder(atEnd)
  const port = await freePort()
  const file = join(folder, 'nats.conf')
  writeFileSync(
    file,
    `server_name: ${name}\nlisten: 127.0.0.1:${port}\njetstream { store_dir: "${folder}" }\n${extra}\n`,
  )
  let child: ReturnType<typeof spawn>
  let closed: Promise<unknown>
  const server = {
    name,
    port,
    url: `nats://127.0.0.1:${port}`,
    log: '',
    start: () =>
      new Promise((resolve, reject) => {
        child = spawn('nats-server', ['-c', file], { stdio: ['ignore', 'ignore', 'pipe'] })
        closed = once(child, 'close')
        closed.then(() => reject(new Error(`nats-server exited:\n${server.log}`)), reject)
        child.stderr.on('data', (chunk) => {
          server.log += chunk
          if (/Server is ready/.test(chunk)) resolve()
        })
      }),
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
    kill() {
      child.kill('SIGKILL')
      return closed
    },
  }
  atEnd(server.kill)
  await server.start()
  return server
}

export async function startNatsCluster(size = 3) {
  const ports = await Promise.all(Array.from({ length: size }, freePort))
  const routes = ports.map((port) => `"nats://127.0.0.1:${port}"`).join(', ')
  return Promise.all(
    ports.map((port, index) =>
      startNats(`cluster { name: test, listen: 127.0.0.1:${port}, routes: [${routes}] }`, { name: `nats-${index}` }),
    ),
  )
}

/** A server's settings for an operator with one account, and the `.creds` of a user of it, as `nsc` would write them. */
export function natsOperator() {
  const [operator, system, account, user] = ['Operator', 'Account', 'Account', 'User'].map((kind) =>
    nkeys[`create${kind}`](),
  )
  const jwt = (issuer, subject, nats) => {
    const claims = {
      iat: 1,
      iss: issuer.getPublicKey(),
      sub: subject.getPublicKey(),
      name: nats.type,
      nats: { ...nats, version: 2 },
    }
    const parts = [{ typ: 'JWT', alg: 'ed25519-nkey' }, claims]
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')
    return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`
  }
  const unlimited = (names) => Object.fromEntries(names.split(' ').map((name) => [name, -1]))
  const limits = unlimited('subs data payload imports exports conn mem_storage disk_storage streams consumer')
  const config = `operator: "${jwt(operator, operator, { type: 'operator' })}"
system_account: ${system.getPublicKey()}
resolver: MEMORY
resolver_preload {
  ${system.getPublicKey()}: "${jwt(operator, system, { type: 'account' })}"
  ${account.getPublicKey()}: "${jwt(operator, account, { type: 'account', limits: { ...limits, wildcards: true } })}"
}`
  const creds = `-----BEGIN NATS USER JWT-----
${jwt(account, user, { type: 'user', ...unlimited('subs data payload') })}
------END NATS USER JWT------

-----BEGIN USER NKEY SEED-----
${Buffer.from(user.getSeed())}
------END USER NKEY SEED------
`
  return { config, creds }
}

/** Runs `use` with a stock NATS client. */
export async function withNats(servers, use) {
  const connection = await connect({ servers: servers.map(({ url }) => url) })
  try {
    // A cluster drops requests until its new leader has taken up its work, which is after it has been announced.
    return await use(await eventually(() => jetstreamManager(connection), 60_000), connection)
  } finally {
    await connection.close()
  }
}

/** Waits until the gateway's health matches, and gives its `backbone`. */
export async function expectBackbone(gateway, expected = { carrier: expect.any(String) }, login = {}) {
  const client = await stockClient(gateway.url, login)
  const topic = `waypost/gateway/${gateway.name}`
  await client.subscribeAsync(topic)
  await eventually(() => expect(client.bodies(topic).at(-1)?.backbone, gateway.log).toMatchObject(expected), 60_000)
  await client.endAsync()
  return client.bodies(topic).at(-1).backbone
}

/** A site of one gateway, once it is linked. */
export async function startSite(name, servers, overlay = {}, { config = {}, ...options } = {}) {
  const settings = { backbone: servers.map(({ url }) => url), export: ['#'], ...overlay }
  const gateway = await startGateway({ ...options, config: { ...config, name, overlay: settings } })
  await eventually(() => expect(gateway.log).toContain('Linked to the backbone'), 60_000)
  return Object.assign(gateway, { name, overlay: settings })
}

/** One server and its sites, `{ name: { site, ...overlay } }`, for all the tests of a file. A gateway's fault fails it. */
export function sharedChain(sites, extra = '') {
  const endings = []
  const atEnd = (ending) => endings.unshift(ending)
  const chain = {}
  beforeAll(async () => {
    chain.nats = await startNats(extra, { atEnd })
    const start = async ([name, { site, ...overlay }]) => {
      chain[name] = await startSite(name, [chain.nats], overlay, { site, atEnd })
    }
    await Promise.all(Object.entries(sites).map(start))
  })
  afterAll(async () => {
    for (const ending of endings) await ending()
    for (const name of Object.keys(sites)) expect(chain[name].log).not.toMatch(/fault in the gateway.*/)
  })
  return chain
}

/** A client that has subscribed to the filters and to its notices. */
export async function subscriberAt(gateway, filters, options = {}) {
  const client = await stockClient(gateway.url, options)
  await client.subscribeAsync(['$me/notices', ...filters], { qos: 1 })
  return client
}
