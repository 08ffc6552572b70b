import type { Broker } from './brokers.ts'
import { type Load, runLoad } from './load.ts'
import { median } from './median.ts'
import { printTable } from './table.ts'

export const rounds = 5
const roundSeconds = 0.7
/** For Node's compiler to finish, which takes seconds when it has no core to spare. */
const untimedRounds = 4
const firstDeliveries = 4000
const latencySamples = 100

/** One broker, or a mesh whose first member is published to and whose last is subscribed to. */
export interface Entrant {
  name: string
  brokers: Broker[]
  /** The most deliveries a second that its disk allows the publishers' window. */
  ceiling?: number | undefined
}

interface Result extends Entrant {
  messages: number
  rates: number[]
  cpuMicros: number[]
  generatorShares: number[]
  latenciesMs: number[]
  failure?: string
}

/** Deliveries a second, in a round that has grown until it takes about its time. Also gives that round's size. */
export async function warmUp(entrant: Entrant, load: Load): Promise<{ rate: number; messages: number }> {
  const deliveriesEach = load.publishers * load.subscribers
  for (let messages = Math.ceil(firstDeliveries / deliveriesEach); ; ) {
    const seconds = await runLoad(portsOf(entrant), load, messages)
    const rate = (messages * deliveriesEach) / seconds
    const fitting = Math.ceil((rate * roundSeconds) / deliveriesEach)
    if (seconds > roundSeconds / 2) return { rate, messages: fitting }
    messages = Math.min(8 * messages, fitting)
  }
}

/**
 * The entrants take turns, so that whatever else the machine is doing falls on all. Rates are given against the last of
 * them. One that fails is shown as such, and fails the run if it is Waypost.
 */
export async function race(entrants: Entrant[], load: Load): Promise<void> {
  const results = entrants.map(
    (entrant): Result => ({ ...entrant, messages: 0, rates: [], cpuMicros: [], generatorShares: [], latenciesMs: [] }),
  )
  const inTurn = async (step: (result: Result) => Promise<void>): Promise<void> => {
    for (const result of results.filter(({ failure }) => failure === undefined)) {
      await step(result).catch((error: Error) => {
        if (result.brokers[0]?.name === 'Waypost') throw new Error(`${result.name}: ${error.message}`)
        result.failure = error.message
      })
    }
  }
  await inTurn(async (result) => {
    for (let round = 0; round < untimedRounds; round++) result.messages = (await warmUp(result, load)).messages
  })
  for (let round = 0; round < rounds; round++) await inTurn((result) => timeRound(result, load))
  await inTurn((result) => timeSingles(result, load))
  report(results)
}

function portsOf({ brokers }: Entrant): { publish: number; subscribe: number } {
  return { publish: (brokers[0] as Broker).port, subscribe: (brokers.at(-1) as Broker).port }
}

async function timeRound(result: Result, load: Load): Promise<void> {
  const cpuSeconds = (): number => [...new Set(result.brokers)].reduce((sum, broker) => sum + broker.cpuSeconds(), 0)
  const deliveries = result.messages * load.publishers * load.subscribers
  const [cpuBefore, ownBefore] = [cpuSeconds(), process.cpuUsage()]
  const seconds = await runLoad(portsOf(result), load, result.messages)
  const { user, system } = process.cpuUsage(ownBefore)
  result.rates.push(deliveries / seconds)
  result.cpuMicros.push(((cpuSeconds() - cpuBefore) * 1e6) / deliveries)
  result.generatorShares.push((user + system) / 1e6 / seconds)
}

/** From one message's last delivery, when the next is sent, to that one's. */
async function timeSingles(result: Result, load: Load): Promise<void> {
  const timesMs: number[] = []
  const onDelivered = (): void => void timesMs.push(performance.now())
  await runLoad(portsOf(result), { ...load, publishers: 1 }, latencySamples + 1, { window: 1, onDelivered })
  result.latenciesMs = timesMs.slice(1).map((atMs, index) => atMs - (timesMs[index] as number))
}

function report(results: Result[]): void {
  const whole = (rate: number): string => Math.round(rate).toLocaleString('en')
  const baseline = median(results.at(-1)?.rates ?? [])
  const rows = results
    .filter(({ failure }) => failure === undefined)
    .map(({ name, brokers, rates, cpuMicros, generatorShares, latenciesMs }) => [
      name,
      whole(median(rates)),
      (median(rates) / baseline).toFixed(2),
      `${whole(Math.min(...rates))} to ${whole(Math.max(...rates))}`,
      median(cpuMicros).toFixed(2),
      median(latenciesMs).toFixed(2),
      (latenciesMs.toSorted((a, b) => b - a)[1] as number).toFixed(2),
      whole(Math.max(...brokers.map((broker) => broker.peakResidentMb()))),
      `${Math.round(100 * median(generatorShares))}%`,
    ])
  const headings = [
    'deliveries/s',
    'ratio',
    'slowest to fastest',
    'CPU µs each',
    'median ms',
    '99th ms',
    'peak MB',
    'load CPU',
  ]
  printTable([['', ...headings], ...rows])
  const [first, ...rivals] = results.filter(({ failure }) => failure === undefined)
  const ratios = rivals.map(
    ({ name, rates }) => `${(median(first?.rates ?? []) / median(rates)).toFixed(2)} times ${name}`,
  )
  if (first?.name === 'Waypost') console.log(`  Waypost: ${ratios.join(', ')}`)
  for (const { name, rates, ceiling } of results)
    if (ceiling) console.log(`  ${name}: ${Math.round((100 * median(rates)) / ceiling)}% of what the window allows`)
  for (const { name, failure } of results) if (failure) console.log(`  ${name} failed: ${failure}`)
}
