import type { Stage, Strand } from '../strand.ts'
import type { Observed } from './observed.ts'

export const NOTICES = '$me/notices'
export const TRANSIENT = { cleanStart: true, expiryMs: 0 } as const
/** From the mending of the faults until every gateway has heard all that the others know. */
export const RECOVERED_MS = 6000

/** A strand that is judged with the others' view of the history. */
export interface Feature extends Pick<Strand, 'schedule' | 'comeToRest'> {
  check(observed: Observed): void
}

export function allGateways({ site }: Stage): string[] {
  return [...site.gateways.keys()]
}

/** The members of the first site, which has two or more. */
export function homeMesh({ site }: Stage): string[] {
  return site.layout.meshes?.[0] ?? []
}
