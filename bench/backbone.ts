import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import mqtt, { type MqttClient } from 'mqtt'
import { type Gateway, startGateway } from '../gateway/index.ts'
import { freePort, scratchFolder } from './brokers.ts'
import { median } from './median.ts'
import { type MeteredNats, type Reading, startMeteredNats } from './metered-nats.ts'
import { printTable } from './table.ts'

const siteCounts = [2, 10, 25, 50]
const rounds = 3
/** With the resident's channel, fewer than the 16 at which a site takes wider ones. */
const handsetCount = 12
const settleMs = 120
/** A whole number of an idle site's rounds. */
const idleMs = 10_000 - settleMs
const posts = 1000
const payload = 'x'.repeat(100)
const depots = 20
const jobBytes = 2000
const timeoutMs = 20_000

interface Client {
  mqtt: MqttClient
  sessionPresent: boolean
  received: { text: string; atMs: number }[]
}

interface Site {
  gateway: Gateway
  resident: Client
}

/** Counts backbone messages for each subscribe and handover as sites are added, and then what a site costs the server. */
export async function benchmarkBackbone(): Promise<void> {
  const nats = await startMeteredNats()
  const folder = mkdtempSync(join(scratchFolder, 'sites-'))
  const sites: Site[] = []
  try {
    await printFiltering(nats, folder)
    const rows = [
      [
        'sites',
        'idle/s',
        'subscribe',
        'less idle',
        'handover',
        'less idle',
        'median ms',
        'consumers',
        'subscriptions',
        'server MB',
      ],
    ]
    const counts: number[][] = []
    for (const count of siteCounts) {
      while (sites.length < count) sites.push(await startSite(`site-${sites.length}`, folder, nats.url))
      await sleep(500)
      const idle = await measure(nats, () => sleep(idleMs))
      const { consumers, subscriptions, memoryBytes } = await nats.read()
      const results: Round[] = []
      for (let round = 0; round < rounds; round++) results.push(await roam(nats, sites, `${count}-${round}`))
      const idleRate = idle.messages / idle.seconds
      const each = (kind: 'subscribes' | 'handovers', rate: number): number =>
        median(results.map(({ [kind]: used }) => (used.messages - rate * used.seconds) / handsetCount))
      counts.push([each('subscribes', idleRate), each('handovers', idleRate)])
      const figures = [
        idleRate,
        each('subscribes', 0),
        each('subscribes', idleRate),
        each('handovers', 0),
        each('handovers', idleRate),
        median(results.flatMap(({ timesMs }) => timesMs)),
      ]
      rows.push([
        String(count),
        ...figures.map((figure) => figure.toFixed(1)),
        String(consumers),
        String(subscriptions),
        (memoryBytes / 1e6).toFixed(1),
      ])
    }
    console.log("  Messages to and from one server, over all sites' connections.")
    printTable(rows)
    await printCosts(nats, sites)
    for (const [index, kind] of ['subscribe', 'handover'].entries()) {
      const [fewest = 0, ...others] = counts.map((row) => row[index] as number)
      // One message to each site would add 48.
      if (others.some((count) => count > fewest * 1.1 + 3))
        throw new Error(`messages for each ${kind} grow with the sites`)
    }
  } finally {
    await Promise.all(sites.map(({ resident }) => resident.mqtt.endAsync(true)))
    await Promise.all(sites.map(({ gateway }) => gateway.stop()))
    await nats.stop()
    rmSync(folder, { recursive: true, force: true })
  }
}

/** What a site is sent, with all framing and polling, for each byte of payload that it wants. */
async function printFiltering(nats: MeteredNats, folder: string): Promise<void> {
  writeFileSync(join(folder, 'site.yaml'), 'places: { d7: {} }')
  const sites = [
    await startSite('sender', folder, nats.url),
    await startSite('taker', folder, nats.watchedUrl, 'site.yaml'),
  ]
  const [sender, taker] = sites.map(({ resident }) => resident) as [Client, Client]
  const send = async (wanted: number, pauseMs: number): Promise<void> => {
    const expected = taker.received.length + wanted
    const sending: Promise<unknown>[] = []
    for (let index = 0; index < wanted * depots; index++) {
      const depot = `d${index % depots}`
      const job = JSON.stringify({ depot }).padEnd(jobBytes)
      sending.push(sender.mqtt.publishAsync(`$at/${depot}.yard/order/new`, job, { qos: 1 }))
      if (pauseMs > 0) await sleep(pauseMs)
    }
    await Promise.all(sending)
    await until('the arrival of every order', () => taker.received.length === expected)
  }
  try {
    await taker.mqtt.unsubscribeAsync('to/taker')
    const rows = [['selected by', 'burst', '5 a second', '1 a second']]
    for (const [name, filter] of [
      ['place', '$near/d7/order/#'],
      ['routeBy', "$where/depot = 'd7'/order/#"],
      ['another condition', "$where/depot like 'd7'/order/#"],
    ] as const) {
      // A filter outlasts its subscription for a while, and would bring each message a second time. One is the sender's.
      await until('the end of the last filter', async () => (await nats.read()).consumers <= 1)
      await taker.mqtt.subscribeAsync(filter, { qos: 1 })
      await sleep(500)
      const ratios: number[] = []
      for (const [wanted, pauseMs] of [
        [100, 0],
        [25, 10],
        [10, 50],
      ] as const)
        ratios.push((await measure(nats, () => send(wanted, pauseMs))).sentBytes / (wanted * jobBytes))
      rows.push([name, ...ratios.map((ratio) => ratio.toFixed(2))])
      await taker.mqtt.unsubscribeAsync(filter)
    }
    console.log(
      `  Bytes sent to a site that wants one message in ${depots}, of ${jobBytes} bytes, for each byte that it wants.`,
    )
    printTable(rows)
  } finally {
    await Promise.all(sites.map(({ resident }) => resident.mqtt.endAsync(true)))
    await Promise.all(sites.map(({ gateway }) => gateway.stop()))
  }
}

interface Round {
  subscribes: Reading
  handovers: Reading
  timesMs: number[]
}

/** Handsets subscribe at the newest site, each to a new channel, and move to the oldest, where a message must await them. */
async function roam(nats: MeteredNats, sites: Site[], label: string): Promise<Round> {
  const [from, to] = [sites.at(-1), sites[0]] as [Site, Site]
  const ids = Array.from({ length: handsetCount }, (_, index) => `handset-${label}-${index}`)
  const handsets = await Promise.all(ids.map((id) => connectTo(from.gateway, id)))
  await sleep(settleMs)
  const subscribes = await measure(nats, async () => {
    for (const [index, handset] of handsets.entries()) {
      await handset.mqtt.subscribeAsync(`job/${ids[index]}`, { qos: 1 })
      // So that subscriptions do not share the cost of one change of channels.
      await sleep(10)
    }
  })
  await Promise.all(handsets.map((handset) => handset.mqtt.endAsync()))
  for (const id of ids) await from.resident.mqtt.publishAsync(`job/${id}`, id, { qos: 1 })
  await sleep(settleMs)
  const timesMs: number[] = []
  const moved: Client[] = []
  const handovers = await measure(nats, async () => {
    for (const id of ids) {
      const startMs = performance.now()
      const handset = await connectTo(to.gateway, id)
      moved.push(handset)
      if (!handset.sessionPresent) throw new Error(`${id} did not find its session`)
      await until(`the buffered message of ${id}`, () => handset.received.length > 0)
      timesMs.push((handset.received[0]?.atMs as number) - startMs)
    }
  })
  await Promise.all(moved.map((handset) => handset.mqtt.endAsync()))
  if (moved.some(({ received }, index) => received.length !== 1 || received[0]?.text !== ids[index]))
    throw new Error('a handset did not get exactly its own message')
  await Promise.all(ids.map(async (id) => (await connectTo(to.gateway, id, true)).mqtt.endAsync()))
  return { subscribes, handovers, timesMs }
}

async function printCosts(nats: MeteredNats, sites: Site[]): Promise<void> {
  const rows = [['', 'messages', 'wire bytes', 'stream bytes', 'server CPU ms']]
  const addRow = (name: string, of: (key: keyof Reading) => number): void => {
    rows.push([name, ...(['messages', 'wireBytes', 'streamBytes', 'cpuMs'] as const).map((key) => of(key).toFixed(2))])
  }
  const arrived = (): number => sites.reduce((sum, { resident }) => sum + resident.received.length, 0)
  const post = async (root: string): Promise<void> => {
    const expected = arrived() + (root === 'to' ? posts : 0)
    for (let index = 0; index < posts; index++) {
      const [from, to] = [sites[index % sites.length], sites[(index + 1) % sites.length]] as [Site, Site]
      await from.resident.mqtt.publishAsync(`${root}/${to.gateway.name}`, payload, { qos: 1 })
      await sleep(2)
    }
    await until('the arrival of every message', () => arrived() === expected)
  }
  for (const channels of [1, 8]) {
    for (const { gateway, resident } of sites)
      for (let index = 1; index < channels; index++)
        await resident.mqtt.subscribeAsync(`quiet/${gateway.name}/${index}`, { qos: 1 })
    await sleep(500)
    const idle = await measure(nats, () => sleep(idleMs))
    addRow(`${channels} channels: an idle site, a second`, (key) => idle[key] / idle.seconds / sites.length)
    for (const [root, name] of [
      ['unheard', 'exported'],
      ['to', 'exported and received'],
    ] as const) {
      const used = await measure(nats, () => post(root))
      addRow(`${channels} channels: ${name}`, (key) => (used[key] - (idle[key] / idle.seconds) * used.seconds) / posts)
    }
  }
  console.log(
    `\n  ${sites.length} sites. Each message has ${payload.length} bytes, and idle traffic is taken out of its cost.`,
  )
  printTable(rows)
  const { consumers, subscriptions, memoryBytes } = await nats.read()
  console.log(
    `  At the end: ${consumers} consumers, ${subscriptions} subscriptions, ${(memoryBytes / 1e6).toFixed(1)} MB.`,
  )
}

/** What the readings grow by during `work` and the traffic that trails it. */
async function measure(nats: MeteredNats, work: () => Promise<void>): Promise<Reading> {
  const before = await nats.read()
  await work()
  await sleep(settleMs)
  const used = await nats.read()
  for (const key of Object.keys(used) as (keyof Reading)[]) used[key] -= before[key]
  return used
}

async function startSite(name: string, folder: string, url: string, site?: string): Promise<Site> {
  const config = join(folder, `${name}.yaml`)
  const listen = [`mqtt://127.0.0.1:${await freePort()}`]
  const overlay = {
    backbone: [url],
    export: ['job/#', 'to/#', 'unheard/#', 'order/#'],
    routeBy: { 'order/#': ['depot'] },
  }
  writeFileSync(config, JSON.stringify({ name, site, data: name, mqtt: { listen }, console: false, overlay }))
  let isLinked = false
  const info = (line: string): void => {
    isLinked ||= line.includes('Linked to the backbone')
  }
  const warn = (line: string): void => {
    if (!line.includes('the gateway is stopping')) console.error(`  ${name}: ${line}`)
  }
  const gateway = await startGateway({ config, logger: { debug: () => {}, info, warn, error: warn } })
  try {
    await until(`linking ${name}`, () => isLinked)
    const resident = await connectTo(gateway, `resident-${name}`)
    await resident.mqtt.subscribeAsync(`to/${name}`, { qos: 1 })
    return { gateway, resident }
  } catch (error) {
    await gateway.stop()
    throw error
  }
}

function connectTo(gateway: Gateway, clientId: string, clean = false): Promise<Client> {
  return new Promise((resolve, reject) => {
    const received: Client['received'] = []
    const client = mqtt.connect(gateway.urls[0] as string, { clientId, clean, reconnectPeriod: 0 })
    client.on('message', (_, body) => received.push({ text: body.toString(), atMs: performance.now() }))
    client.on('connect', ({ sessionPresent }) => resolve({ mqtt: client, sessionPresent, received }))
    client.on('error', reject).on('close', () => reject(new Error(`${clientId} could not connect`)))
  })
}

async function until(what: string, isDone: () => boolean | Promise<boolean>): Promise<void> {
  const deadlineMs = performance.now() + timeoutMs
  while (!(await isDone())) {
    if (performance.now() > deadlineMs) throw new Error(`${what} took more than ${timeoutMs} ms`)
    await sleep(2)
  }
}
