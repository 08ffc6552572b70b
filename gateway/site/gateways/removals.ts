import type { Clock } from '../../base/clock.ts'
import type { Overlay } from '../../overlay/overlay.ts'
import type { Registry } from '../registry/registry.ts'

/** Has the overlay forget each gateway that is removed, wherever in the site that was done. */
export function forgetRemovedGateways(registry: Registry, overlay: Overlay, clock: Clock): void {
  const review = (name: string): void => {
    if (registry.get('removals', name)) overlay.forget({ kind: 'mesh', name })
    if (registry.get('uplinks', name)?.revoked) overlay.forget({ kind: 'child', name })
  }
  for (const name of [...registry.all('removals').keys(), ...registry.all('uplinks').keys()]) review(name)
  registry.onChange(({ kind, name }) => {
    // Later, since the overlay may be in the middle of the message that brought the news.
    if (kind === 'removals' || kind === 'uplinks') clock.soon(() => review(name))
  })
}
