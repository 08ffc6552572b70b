import { Registry } from '../../gateway/site/registry/registry.ts'
import { manualClock } from '../support/manual-clock.ts'

/** The ports that `Devices` and `Tracker` need, around a registry that holds `site`. */
export function sitePorts(site) {
  const clock = manualClock()
  const registry = new Registry({ gateway: 'hall', clock, stored: [], save: () => {} })
  registry.applySiteFile({ places: {}, receivers: {}, devices: {}, rules: {}, ...site })
  const logged = []
  const published = []
  const log = (line) => logged.push(line)
  const logger = { debug: log, info: log, warn: log, error: log }
  return { clock, registry, logger, logged, published, publish: (publication) => published.push(publication) }
}
