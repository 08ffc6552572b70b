import { setTimeout as sleep } from 'node:timers/promises'
import { stockClient } from './stock-client.ts'

/**
 * Publishes the numbers from 0 up until it is stopped. Each goes to the next of `topics`, so that order across the
 * topics shows in the numbers.
 */
export async function publishSteadily(gateway, topics, { perRound = 4, pauseMs = 15 } = {}) {
  const client = await stockClient(gateway.url)
  let count = 0
  let stopped = false
  const running = (async () => {
    while (!stopped) {
      const round = Array.from({ length: perRound }, () => count++)
      await Promise.all(
        round.map((number) => client.publishAsync(topics[number % topics.length], String(number), { qos: 2 })),
      )
      await sleep(pauseMs)
    }
  })()
  running.catch(() => {})
  return {
    get count() {
      return count
    },
    /** Resolves with how many were published. */
    async stop() {
      stopped = true
      await running
      return count
    },
  }
}
