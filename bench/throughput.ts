import { type Broker, findMosquitto, startMosquitto, startWaypost } from './brokers.ts'
import { type Load, payloadBytes, publisherWindow, runLoad } from './load.ts'
import { median } from './median.ts'
import { printTable } from './table.ts'

const rounds = 5

interface Samples {
  broker: Broker
  deliveriesPerSecond: number[]
  cpuMicrosPerDelivery: number[]
}

/** QoS 1 rates of Waypost, syncing to disk, and of Mosquitto, in memory. */
export async function benchmarkThroughput(load: Load, mosquittoWindow: number): Promise<void> {
  console.log(
    `  ${load.messages} QoS 1 messages of ${payloadBytes} bytes, ${publisherWindow} in flight, protocol version ` +
      `${load.protocolVersion}; median of ${rounds} rounds after a warm-up`,
  )
  const brokers: Broker[] = []
  try {
    brokers.push(await startWaypost())
    const mosquitto = findMosquitto()
    if (mosquitto) brokers.push(await startMosquitto(mosquitto, mosquittoWindow))
    else console.log('  Mosquitto is not installed, so there are no ratios. On Debian: apt install mosquitto')
    report(await measure(brokers, load))
  } finally {
    await Promise.all(brokers.map((broker) => broker.stop()))
  }
}

/** The brokers take turns, so that whatever else the machine is doing falls on both. */
async function measure(brokers: Broker[], load: Load): Promise<Samples[]> {
  const deliveries = load.messages * load.subscribers
  const all = brokers.map((broker): Samples => ({ broker, deliveriesPerSecond: [], cpuMicrosPerDelivery: [] }))
  for (let round = 0; round <= rounds; round++) {
    for (const { broker, deliveriesPerSecond, cpuMicrosPerDelivery } of all) {
      const cpuSecondsBefore = broker.cpuSeconds()
      const seconds = await runLoad(broker.port, load).catch((error: Error) => {
        throw new Error(`${broker.name}: ${error.message}`)
      })
      const isWarmUp = round === 0
      if (isWarmUp) continue
      deliveriesPerSecond.push(deliveries / seconds)
      cpuMicrosPerDelivery.push(((broker.cpuSeconds() - cpuSecondsBefore) * 1e6) / deliveries)
    }
  }
  return all
}

function report(all: Samples[]): void {
  const whole = (rate: number): string => Math.round(rate).toLocaleString('en')
  const rows = all.map(({ broker, deliveriesPerSecond: rates, cpuMicrosPerDelivery: cpu }) => [
    broker.name,
    whole(median(rates)),
    median(cpu).toFixed(2),
    `${whole(Math.min(...rates))} to ${whole(Math.max(...rates))}`,
  ])
  const [waypost, mosquitto] = all
  if (waypost && mosquitto) {
    const ratio = (figure: Exclude<keyof Samples, 'broker'>): string =>
      `${(median(waypost[figure]) / median(mosquitto[figure])).toFixed(2)}x`
    rows.push(['Waypost / Mosquitto', ratio('deliveriesPerSecond'), ratio('cpuMicrosPerDelivery')])
  }
  printTable([['', 'deliveries/s', 'CPU µs each', 'slowest to fastest'], ...rows])
}
