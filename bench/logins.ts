import { Buffer } from 'node:buffer'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import mqtt, { type MqttClient } from 'mqtt'
import { generatePassword, hashPassword } from '../gateway/auth/password-hash.ts'
import { askRunningGateway } from '../gateway/cli/ask-gateway.ts'
import { loadConfig } from '../gateway/config/load-config.ts'
import { type Broker, startWaypost } from './brokers.ts'
import { printTable } from './table.ts'

const HANDSETS = 500
const SETTLE_MS = 2000
const RETRY_MS = 1000
const MAX_ATTEMPTS = 30
const FILTERS = ['$near/room@myLoc/alarm/#', 'waypost/button/#', '$me/alerts']

type Credentials = ReturnType<typeof generatePassword>

/** The gateway's CPU when handsets, each with a user and a session of its own, all return after a restart. */
export async function benchmarkLogins(): Promise<void> {
  console.log(`  ${HANDSETS} handsets log in and subscribe at once.`)
  const chosen = { password: 'correct horse', passwordHash: await hashPassword(Buffer.from('correct horse')) }
  printTable([
    ['Passwords', 'CPU s to start', 'CPU s to log in', 'seconds until the last'],
    ['Generated', ...(await afterRestart(generatePassword))],
    ['Chosen', ...(await afterRestart(() => chosen))],
  ])
}

async function afterRestart(credentials: () => Credentials): Promise<string[]> {
  const gateway = await startWaypost({ site: { places: { 'home.ground.lounge': {} } } })
  let clients: MqttClient[] = []
  const leave = (): Promise<unknown> => Promise.all(clients.map((client) => client.endAsync(true)))
  try {
    const { config } = loadConfig(join(gateway.folder, 'waypost.yaml'))
    const users = Array.from({ length: HANDSETS }, (_, index) => ({ name: `handset-${index}`, ...credentials() }))
    await sleep(SETTLE_MS)
    for (const { name, passwordHash } of users)
      await askRunningGateway(config, 'user add', { name, role: 'handset', passwordHash })
    clients = await Promise.all(users.map(({ name, password }) => logIn(gateway, name, password)))
    await leave()
    await gateway.restart('SIGTERM')
    await sleep(SETTLE_MS)
    const [startCpu, startMs] = [gateway.cpuSeconds(), performance.now()]
    clients = await Promise.all(users.map(({ name, password }) => logIn(gateway, name, password)))
    const seconds = (performance.now() - startMs) / 1000
    await sleep(SETTLE_MS)
    return [startCpu, gateway.cpuSeconds() - startCpu, seconds].map((figure) => figure.toFixed(2))
  } finally {
    await leave()
    await gateway.stop()
  }
}

/** A login that has waited 10 s for its turn is dropped, and a handset then tries again. */
async function logIn(gateway: Broker, username: string, password: string, attempt = 1): Promise<MqttClient> {
  const options = { clientId: username, clean: false, reconnectPeriod: 0, username, password }
  const client = await mqtt.connectAsync(`mqtt://127.0.0.1:${gateway.port}`, options, false).catch((error: Error) => {
    if (attempt === MAX_ATTEMPTS) throw error
  })
  if (!client) return sleep(RETRY_MS).then(() => logIn(gateway, username, password, attempt + 1))
  await client.subscribeAsync(FILTERS, { qos: 1 })
  return client
}
