import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/gateway-process.ts'
import { sharedChain, startSite, subscriberAt } from '../support/nats.ts'
import { stockClient } from '../support/stock-client.ts'

const JOB_BYTES = 2000
const chain = sharedChain({ oak: { routeBy: { 'job/#': ['depot'] } }, ash: { routeBy: { '#': ['shift'] } } })
const endings = []
let sentBytes = 0
/** It routes by nothing itself, and its way to the server counts what it is sent. */
let elm: Awaited<ReturnType<typeof startSite>>

beforeAll(async () => {
  const relay = createServer({ noDelay: true }, (site) => {
    const server = connect({ port: chain.nats.port, host: '127.0.0.1', noDelay: true })
    site.on('error', () => server.destroy()).pipe(server)
    server.on('error', () => site.destroy()).pipe(site)
    server.on('data', ({ length }) => {
      sentBytes += length
    })
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  endings.push(() => relay.close())
  const atEnd = (ending) => endings.unshift(ending)
  elm = await startSite(
    'elm',
    [{ url: `nats://127.0.0.1:${relay.address().port}` }],
    {},
    { atEnd, site: { places: { d7: {} } } },
  )
})
afterAll(async () => {
  for (const ending of endings) await ending()
})

/** Twenty jobs in each round, one for each depot. */
async function sendJobs(site, topic, rounds, pauseMs = 0) {
  const publisher = await stockClient(site.url)
  for (let round = 0; round < rounds; round++) {
    const sending = Array.from({ length: 20 }, (_, at) => {
      const job = JSON.stringify({ depot: `d${at}`, shift: at % 2, from: site.name, round }).padEnd(JOB_BYTES)
      return publisher.publishAsync(`$at/d${at}.yard/${topic}`, job, { qos: 1 })
    })
    await Promise.all(sending)
    await sleep(pauseMs)
  }
  await publisher.endAsync()
}

const jobsOf = ({ received }) =>
  received.map(({ text }) => JSON.parse(text)).map((job) => `${job.from} ${job.depot} ${job.round}`)
const rounds = (count, from = 'oak') => Array.from({ length: count }, (_, round) => `${from} d7 ${round}`)

test.each([
  ['place', '$near/d7/', 'job/a'],
  ['a field', "$where/depot = 'd7'/", 'job/b'],
])('a site that selects one message in twenty by %s is sent under twice what it wants', async (_, prefix, topic) => {
  const desk = await subscriberAt(elm, [`${prefix}${topic}/+`])
  for (const [name, count, pauseMs] of [
    ['burst', 40, 0],
    ['paced', 12, 60],
  ]) {
    desk.received.length = 0
    const before = sentBytes
    await sendJobs(chain.oak, `${topic}/${name}`, count, pauseMs)
    await eventually(() => expect(jobsOf(desk)).toEqual(rounds(count)))
    expect((sentBytes - before) / (count * JOB_BYTES), name).toBeLessThan(2)
  }
  await desk.endAsync()
})

test('the past is filtered too', async () => {
  // Once the last has come, the site is past them all, and does not also take them as new.
  const last = await subscriberAt(elm, ["$where/depot = 'd19' and round = 29/job/c"])
  await sendJobs(chain.oak, 'job/c', 30)
  await eventually(() => expect(last.received).toHaveLength(1))
  await last.endAsync()
  const before = sentBytes
  const desk = await subscriberAt(elm, ["$past/1h/$where/depot = 'd7'/job/c"])

  await eventually(() => expect(jobsOf(desk)).toEqual(rounds(30)))
  expect((sentBytes - before) / (30 * JOB_BYTES)).toBeLessThan(2)
})

test('sites whose routeBy differs lose nothing, live or after a restart', async () => {
  const options = { clientId: 'porter', clean: false }
  const porter = await subscriberAt(elm, ["$where/depot = 'd7' and shift = 1/job/d"], options)
  const sendFromBoth = () => Promise.all([chain.oak, chain.ash].map((site) => sendJobs(site, 'job/d', 3)))
  const expected = [...rounds(3, 'ash'), ...rounds(3)]
  await sendFromBoth()
  await eventually(() => expect(jobsOf(porter).sort()).toEqual(expected))
  await porter.caughtUp()
  await porter.endAsync()
  await elm.stop()
  await sendFromBoth()
  await elm.start()

  const back = await stockClient(elm.url, options)
  await eventually(() => expect(jobsOf(back).sort()).toEqual(expected))
})
