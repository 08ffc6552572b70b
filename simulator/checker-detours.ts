/** A mesh link on which nothing arrives is found silent within this time. One that is reset is missed at once. */
export const NOTICE_MS = 2300

export interface Break {
  fromMs: number
  untilMs: number
  /** How long it may take to be noticed. */
  noticeMs: number
}

type Period = Pick<Break, 'fromMs' | 'untilMs'>

interface MeshBreaks {
  members: readonly string[]
  ofWire(a: string, b: string): readonly Break[]
  ofGateway(name: string): readonly Break[]
}

/** `start`, and those of the `members` to which a path leads from it. */
export function joinedTo(
  start: string,
  members: readonly string[],
  areLinked: (a: string, b: string) => boolean,
): string[] {
  const joined = new Set([start])
  for (const member of joined)
    for (const other of members) if (!joined.has(other) && areLinked(member, other)) joined.add(other)
  return [...joined]
}

/**
 * When two members whose own link is broken may be without a relayed one: while no path of running members joins them,
 * and from a break of anything that may have carried their link until it is noticed. They may use a relay for
 * `recoveryMs` after their own link is mended.
 */
export function detourOutages([a, b]: readonly [string, string], mesh: MeshBreaks, recoveryMs: number): Period[] {
  const { members, ofWire, ofGateway } = mesh
  const relays = members.filter((name) => name !== a && name !== b)
  const wires = members.flatMap((one, index) => members.slice(index + 1).flatMap((other) => ofWire(one, other)))
  const breaks = [...wires, ...relays.flatMap(ofGateway)]
  const isWhole = (of: readonly Break[], atMs: number): boolean =>
    !of.some(({ fromMs, untilMs }) => fromMs <= atMs && atMs < untilMs)
  const areJoined = (atMs: number): boolean => {
    const running = [b, ...relays.filter((name) => isWhole(ofGateway(name), atMs))]
    return joinedTo(a, running, (one, other) => isWhole(ofWire(one, other), atMs)).includes(b)
  }
  const moments = [...new Set(breaks.flatMap(({ fromMs, untilMs }) => [fromMs, untilMs]))].sort((x, y) => x - y)
  const parted = moments.flatMap((fromMs, index) => {
    const untilMs = moments[index + 1]
    return untilMs === undefined || areJoined(fromMs) ? [] : { fromMs, untilMs }
  })
  const unnoticed = ofWire(a, b).flatMap((own) =>
    breaks.flatMap(({ fromMs, untilMs, noticeMs }) => {
      const noticedMs = Math.min(untilMs, fromMs + noticeMs)
      const overlap = { fromMs: Math.max(fromMs, own.fromMs), untilMs: Math.min(noticedMs, own.untilMs + recoveryMs) }
      return overlap.fromMs <= overlap.untilMs ? overlap : []
    }),
  )
  return [...parted, ...unnoticed]
}
