import type { ListedGateway } from '../../admin/gateways/gateway-list.ts'
import type { CopyFigures } from '../../overlay/copies/copies.ts'
import type { LinkFigures } from '../../overlay/overlay.ts'
import type { ArchiveFigures } from '../../services/archive/archive-figures.ts'

export interface CopyHealth {
  links?: LinkFigures[]
  secondCopy?: CopyFigures
  archive?: ArchiveFigures
}

/** A child counts if no member is linked to it, whether or not it has ever been linked here. */
export function downLinks(
  links: readonly LinkFigures[],
  gateways: readonly ListedGateway[],
): Pick<LinkFigures, 'name' | 'kind'>[] {
  const children = gateways.filter(({ role, state }) => role === 'child' && state === 'unlinked')
  return [
    ...links.filter(({ kind, up }) => !up && kind !== 'child'),
    ...children.map(({ name }) => ({ name, kind: 'child' as const })),
  ]
}

/** What the loss of one gateway would take. One with no mesh has nowhere to keep a second copy, which is no fault. */
export function singleCopies({ secondCopy, archive, links = [] }: CopyHealth): string[] {
  if (!secondCopy || !links.some(({ kind }) => kind === 'mesh')) return []
  const { at, complete, singlyHeld } = secondCopy
  return [
    at === null && 'New messages exist on this gateway only: no other member takes a second copy',
    at !== null && !complete && `Some messages exist on this gateway only: ${at} does not have them all yet`,
    singlyHeld && `Some messages of ${singlyHeld.join(', ')} exist on one gateway only`,
    archive?.onlyCopy && 'The archive exists on this gateway only: no member within reach has a whole copy',
  ].filter((line) => typeof line === 'string')
}
