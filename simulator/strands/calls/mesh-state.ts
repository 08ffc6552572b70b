import { joinedTo } from '../../checker-detours.ts'
import { Outages } from '../../checker-outages.ts'
import type { Happening } from '../../history.ts'
import { Observed, SPREAD_MS, touches } from '../observed.ts'

type Fault = Exclude<Happening, { client: string }>

/** Which members of a site were running and linked at each moment, and what they can have known of each other. */
export class MeshState {
  /** Of links and power. Clock jumps and failing disks excuse nothing. */
  private readonly changes: Fault[]
  private readonly fromSender = new Map<string, Observed>()

  constructor(
    private readonly observed: Observed,
    private readonly members: readonly string[],
  ) {
    this.changes = observed.evidence.history.filter(
      (each): each is Fault =>
        !('client' in each) &&
        each.type !== 'clock-jump' &&
        !each.type.startsWith('disk-') &&
        ('between' in each ? each.between : [each.gateway]).every((name) => members.includes(name)),
    )
  }

  /** Nothing was broken, or recovering. */
  wasCalm(fromMs: number, untilMs: number): boolean {
    return this.members.every((a) => this.members.every((b) => this.observed.inTouch(a, b, fromMs, untilMs)))
  }

  /** Whether a member was down or cut off from another, or had just been. */
  wasBroken(fromMs: number, untilMs: number): boolean {
    const { members, observed } = this
    return members.some((a) => members.some((b) => touches(observed.outages.apart(a, b), fromMs, untilMs)))
  }

  /** Nothing broke or was mended. */
  wasSteady(fromMs: number, untilMs: number): boolean {
    return !this.changes.some(({ atMs }) => atMs >= fromMs && atMs <= untilMs)
  }

  /** The first moment from `fromMs` on that begins a stretch of that length for which `holds`. */
  firstStretch(fromMs: number, lengthMs: number, holds: 'wasCalm' | 'wasSteady'): number {
    const slackMs = (holds === 'wasCalm' ? this.observed.outages.recoveryMs : 0) + 1
    const starts = [fromMs, ...this.changes.map(({ atMs }) => atMs + slackMs).filter((atMs) => atMs > fromMs)]
    return starts.find((atMs) => this[holds](atMs, atMs + lengthMs)) ?? Number.POSITIVE_INFINITY
  }

  /** The running members to which a path of whole links leads, and itself. */
  sideOf(gateway: string, atMs: number): string[] {
    const last = (concerns: (change: Fault) => boolean): Fault['type'] | undefined =>
      this.changes.findLast((change) => change.atMs <= atMs && concerns(change))?.type
    const isPowerOf = (name: string) => (change: Fault) =>
      ['crash', 'stop', 'start'].includes(change.type) && 'gateway' in change && change.gateway === name
    const running = this.members.filter((name) => (last(isPowerOf(name)) ?? 'start') === 'start')
    const areLinked = (a: string, b: string): boolean =>
      (last((each) => 'between' in each && each.between.includes(a) && each.between.includes(b)) ?? 'heal') === 'heal'
    return running.includes(gateway) ? joinedTo(gateway, running, areLinked) : []
  }

  /** When `to` must have heard of what `from` did at `atMs`. One that stops cleanly tells the others first. */
  heardBy(from: string, to: string, atMs: number): number {
    if (!this.fromSender.has(from)) {
      const { evidence, outages } = this.observed
      const history = this.changes.flatMap((each, index) => {
        if (each.type !== 'stop' || each.gateway !== from) return each
        const next = this.changes.slice(index).find((later) => later.type === 'start' && later.gateway === from)
        return { ...each, atMs: Math.min(each.atMs + SPREAD_MS, next?.atMs ?? Number.POSITIVE_INFINITY) }
      })
      this.fromSender.set(from, new Observed(evidence, new Outages(history, evidence.wires, outages.recoveryMs)))
    }
    const heardMs = (this.fromSender.get(from) as Observed).heardBy(from, to, atMs)
    // One that dies on a failing disk has to hear it again.
    const death = this.observed.outages.deathBeforeSaving(to, atMs, heardMs - atMs)
    return death && death.fromMs > atMs && from !== to
      ? Math.max(heardMs, this.heardBy(from, to, death.fromMs))
      : heardMs
  }
}
