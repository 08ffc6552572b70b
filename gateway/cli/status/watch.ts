import { once } from 'node:events'
import { printable, printableJson } from '../../base/printable.ts'
import { ConfigError } from '../../config/config-error.ts'
import { loadConfig } from '../../config/load-config.ts'
import { FilterError, parseSubscriptionFilter } from '../../filters/subscription-filter.ts'
import type { WatchedMessage } from '../../services/watches.ts'
import { askRunningGateway } from '../ask-gateway.ts'
import { stopSignal } from '../stop-signal.ts'

export async function watch(filters: string[], options: { config?: string; json?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config)
  try {
    for (const filter of filters) parseSubscriptionFilter(filter, config.limits)
  } catch (error) {
    throw error instanceof FilterError ? new ConfigError(`waypost: ${error.message}`) : error
  }
  const id = await askRunningGateway<string>(config, 'watch.open', { filters })
  process.stderr.write('Watching. Press Ctrl-C to stop.\n')
  let stopped = false
  const stop = (): void => {
    stopped = true
    askRunningGateway(config, 'watch.close', { id }).catch(() => {})
  }
  void stopSignal().then(stop)
  // Whatever reads the output has had enough, as `head` does.
  process.stdout.on('error', stop)

  while (!stopped) {
    const messages = await askRunningGateway<WatchedMessage[]>(config, 'watch.next', { id }).catch((error) => {
      if (stopped) return []
      throw error
    })
    for (const message of messages) {
      const line = options.json ? printableJson(message) : printable(`${message.topic} ${message.payload}`)
      const output = message.topic === '$me/notices' ? process.stderr : process.stdout
      if (!output.write(`${line}\n`) && !stopped) await once(output, 'drain').catch(stop)
    }
  }
}
