import { pipeline } from 'node:stream/promises'
import { printable } from '../../base/printable.ts'
import { ConfigError } from '../../config/config-error.ts'
import { loadConfig } from '../../config/load-config.ts'
import { parseInstantMs } from '../../filters/conditions/instant.ts'
import { parseDurationMs } from '../../filters/duration.ts'
import { historyFormats } from '../../services/archive/history-formats.ts'
import type { HistoryPage } from '../../services/archive/history-page.ts'
import { askRunningGateway } from '../ask-gateway.ts'

type HistoryOptions = { config?: string; from?: string; to?: string } & {
  [Format in 'csv' | 'json' | 'gpx']?: boolean
}

export async function printHistory(filter: string, options: HistoryOptions): Promise<void> {
  const { config } = loadConfig(options.config)
  const request = { filter, fromMs: instantOf('--from', options.from), toMs: instantOf('--to', options.to) }
  const format = historyFormats[(['csv', 'json', 'gpx'] as const).find((name) => options[name]) ?? 'text']()

  async function* lines(): AsyncIterable<string> {
    let page = await askRunningGateway<HistoryPage>(config, 'history', request)
    yield format.head
    for (; ; page = await askRunningGateway<HistoryPage>(config, 'history.next', { id: page.id })) {
      yield page.messages.map(format.message).join('') + page.gaps.map(format.gap).join('')
      for (const gap of page.gaps) if (format.gap(gap) === '') console.error(printable(`gap: ${gap}`))
      if (page.id === undefined) break
    }
    yield format.tail()
  }

  await pipeline(lines(), process.stdout, { end: false }).catch((error: NodeJS.ErrnoException) => {
    // The reader has all it wants, as with `| head`.
    if (error.code !== 'EPIPE') throw error
  })
}

function instantOf(option: string, written: string | undefined): number | undefined {
  if (written === undefined) return undefined
  const agoMs = parseDurationMs(written)
  const instantMs = agoMs === undefined ? parseInstantMs(written) : Date.now() - agoMs
  if (instantMs !== undefined) return instantMs
  throw new ConfigError(
    `${option}: expected a time such as 2026-03-02 or 2026-03-02T09:15:00Z, or how long ago, such as 2h.`,
  )
}
