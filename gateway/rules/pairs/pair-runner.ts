import type { Clock } from '../../base/clock.ts'
import { freshHead, type Head } from '../checkpoints/checkpoint.ts'
import type { Checkpoints } from '../checkpoints/checkpoints.ts'
import type { Input } from '../detectors/detector.ts'
import { MAX_KEYS, type Track } from '../evaluator.ts'
import type { Task } from '../runner.ts'
import type { PairCondition } from './pair-condition.ts'
import { type Pair, PairCoordinator } from './pair-coordinator.ts'
import type { Region, Report } from './region-monitor.ts'

type MemberReport = Report & { member: string }

/** What is saved of a pair that has ever been raised. */
interface Encounters {
  raised: boolean
  /** How often the pair has been raised. With `since` it makes the events' ids. */
  count: number
  since: number
}

/** Runs a `near` or `compare` rule at the gateway that owns it. Only the pairs' states outlast it: positions come anew. */
export class PairRunner {
  private readonly coordinator: PairCoordinator<MemberReport>
  private readonly tracks: Map<string, Track>
  private head: Head

  constructor(
    private readonly task: Pick<Task, 'name' | 'fingerprint' | 'definedMs' | 'onFinding' | 'warn'>,
    private readonly condition: PairCondition,
    private readonly parts: { checkpoints: Pick<Checkpoints, 'get' | 'write'>; clock: Pick<Clock, 'wallMs'> },
    private readonly send: (member: string, region: Region) => void,
  ) {
    const { name, fingerprint } = task
    const saved = parts.checkpoints.get(name)
    const resumed = saved?.head.fingerprint === fingerprint ? saved : undefined
    this.head = resumed?.head ?? freshHead(task, saved?.head)
    this.tracks = new Map(resumed?.tracks)
    this.coordinator = new PairCoordinator(condition, {
      wasRaised: (first, second) => this.encountersOf(`${first}\0${second}`)?.raised === true,
      setRegion: ({ report: { member, child, object, serial } }, radius) =>
        send(member, { object, serial, radius, child }),
      onChange: (pair) => this.announce(pair),
      onOverflow: () => task.warn('it watches too many objects or pairs, and leaves the further ones out'),
    })
  }

  take(report: Report, member: string): void {
    const { object, value } = report
    const before = this.coordinator.wordOf(object)
    // Should the object come back to its former gateway, that one's region for it no longer holds.
    const hasMoved = before && (before.member !== member || before.child !== report.child)
    // A van's loss of an object says nothing once another gateway has it.
    if (hasMoved && value === undefined && report.child !== undefined) return
    if (hasMoved) this.send(before.member, { object, serial: before.serial, forget: true, child: before.child })
    this.coordinator.report(object, value, { ...report, member })
  }

  private encountersOf(key: string): Encounters | undefined {
    return this.tracks.get(key)?.state as Encounters | undefined
  }

  private announce({ first, second, raised }: Pair<MemberReport>): void {
    const { task, condition, tracks } = this
    const key = `${first.name}\0${second.name}`
    const { count = 0, since = Math.max(first.report.message.time, second.report.message.time) } =
      this.encountersOf(key) ?? {}
    const state = { raised, count: count + Number(raised), since }
    tracks.delete(key)
    tracks.set(key, { key, atMs: 0, state })
    const oldest = tracks.size > MAX_KEYS ? [...tracks.keys()].filter((each) => !this.encountersOf(each)?.raised) : []
    const dropped = tracks.size > MAX_KEYS ? [oldest[0] ?? (tracks.keys().next().value as string)] : []
    for (const each of dropped) tracks.delete(each)

    const isLost = first.value === undefined || second.value === undefined
    const { details, uncertain } = isLost
      ? { details: {}, uncertain: true }
      : condition.metric.describe(first.value, second.value)
    const inputs = [first, second].map(
      ({ report }): Input => ({ ...report.message, id: '', origin: report.member, atMs: 0, spreadMs: 0 }),
    )
    const finding = {
      inputs,
      details,
      uncertain,
      state: raised ? 'raised' : 'cleared',
      cause: `${since} ${state.count}`,
    }
    task.onFinding(condition.keyOf(first.name, second.name), finding, this.parts.clock.wallMs())
    this.head = { ...this.head, version: this.head.version + 1 }
    this.parts.checkpoints.write(task.name, { head: this.head, tracks }, [key, ...dropped], 'save')
  }
}
