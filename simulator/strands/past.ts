import type { Stage } from '../strand.ts'
import { allGateways, type Feature, homeMesh, NOTICES } from './feature.ts'
import { NEVER, type Observed } from './observed.ts'
import { checkPast, type PastBound } from './past-check.ts'
import { Roamer } from './roamer.ts'
import { Senders } from './senders.ts'

interface Reader extends PastBound {
  roamer: Roamer
}

/** Readers ask for the past while messages enter at several gateways, and roam while it is delivered. */
export class PastStrand implements Feature {
  private readonly senders: Senders
  private readonly readers: Reader[] = []

  constructor(private readonly stage: Stage) {
    this.senders = new Senders('past', stage, allGateways(stage))
  }

  schedule(): number[] {
    const { random } = this.stage
    const moments = [1, 2].map((number) => this.scheduleReader(`past-reader-${number}`))
    for (const afterMs of this.senders.times(10 + random.below(12), moments)) {
      this.senders.send(afterMs, { topic: random.pick(['past/door', 'past/door', 'past/other']), qos: 2 })
    }
    return moments
  }

  comeToRest(): void {
    for (const { roamer, origins } of this.readers) roamer.comeToRest(origins)
  }

  check(observed: Observed): void {
    const messages = observed.messages('past-sender').filter(({ topic }) => topic === 'past/door')
    for (const reader of this.readers) checkPast(observed, reader.roamer.id, reader, messages)
  }

  private scheduleReader(id: string): number {
    const { site, random, busyMs } = this.stage
    const siteOnly = random.chance(0.25)
    const gateways = siteOnly ? homeMesh(this.stage) : allGateways(this.stage)
    const [count, seconds] = [1 + random.below(6), 1 + random.below(1 + busyMs / 3000)]
    const bound = random.pick([`${count}`, `${count}`, `${seconds}s`, `${count},${seconds}s`])
    const roamer = new Roamer(id, this.stage, { window: random.pick([1, 8]) })
    const ageMs = bound.endsWith('s') ? seconds * 1000 : NEVER
    this.readers.push({ roamer, count: bound === `${seconds}s` ? NEVER : count, ageMs, origins: gateways })
    const subscribeMs = random.between(Math.max(400, busyMs / 3), busyMs)
    const moveMs = subscribeMs + random.between(0, random.pick([30, 300, 2000]))
    const next = random.pick(gateways)
    roamer.connect(random.pick(gateways)).subscribe(NOTICES, 1)
    site.timeline.after(subscribeMs, () => roamer.subscribe(`$past/${bound}${siteOnly ? ',site' : ''}/past/door`, 2))
    if (moveMs < busyMs) site.timeline.after(moveMs, () => roamer.connect(next))
    roamer.wander(gateways, moveMs)
    return subscribeMs
  }
}
