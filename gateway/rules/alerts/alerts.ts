import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import { type SavedWork, WorkTable, type WorkTableParts } from '../../overlay/mesh/work-table.ts'
import type { Location } from '../../places/location.ts'
import { subscriptionTokens } from '../../sessions/delivery/client-state.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { ErasedData } from '../../site/erasure/erased-data.ts'
import { eventWithout, type InputSource } from '../erased-state.ts'
import { ALERTS_TOPIC, type Alert, type AlertTable, pressesOf } from './alert.ts'
import { AlertDelivery, type RingerParts } from './alert-delivery.ts'
import { type ListedAlert, listedAlert, urgencyOf } from './alert-list.ts'
import { mergedAlert } from './alert-merge.ts'
import { reachOf } from './alert-records.ts'
import { AlertUplinks, type UplinksParts } from './alert-uplinks.ts'
import { type AnswerOutcome, Answers, type AnswersParts } from './answers.ts'
import { Arrivals, type ArrivalsParts } from './arrivals.ts'
import { Audience, type AudienceParts } from './audience.ts'
import { Duty } from './duty.ts'
import { Escalation, type EscalationParts } from './escalation.ts'
import { Listeners } from './listeners.ts'
import { migrateAlerts } from './migrate-alerts.ts'
import { Supervisor, type SupervisorParts } from './supervisor.ts'

export const ALERTS = recordKind<SavedWork<Alert>>('alert')
/** For one rule, and for one child. */
const MAX_OPEN = 256
/** A handset that is back within these is told that its alert has ended. */
const KEEP_CLOSED_MS = 7 * 86_400_000
const MAX_CLOSED = 2000
/** An alert that would be larger leaves out its inputs. */
const MAX_INPUTS_LENGTH = 4096
/** Clients that connect together, as after a restart, are welcomed together. */
const WELCOME_MS = 50

export type AlertsParts = WorkTableParts &
  AudienceParts &
  Omit<EscalationParts, 'hasParent'> &
  SupervisorParts &
  Omit<AnswersParts, 'isListener'> &
  ArrivalsParts &
  RingerParts &
  UplinksParts

/** The site's alerts. Each is a record at every member, which any of them can serve and take the answer to. */
export class Alerts {
  readonly listeners: Listeners
  readonly duty: Duty
  private readonly table: AlertTable
  private readonly supervisor: Supervisor
  private readonly answers: Answers
  private readonly newcomers = new Set<string>()

  constructor(
    private readonly parts: AlertsParts,
    records: StoredRecords,
  ) {
    const { mesh, sessions, network, registry } = parts
    const table = new WorkTable<Alert>(
      parts,
      {
        kind: ALERTS,
        merge: mergedAlert,
        isOpen: ({ ending }) => !ending?.recorded,
        milestone: (alert) => {
          const { steps, told, round, acceptances = [], ending } = alert
          const accepted = acceptances.map((each) => `${each.round} ${each.recorded}`)
          return [steps, told.length, pressesOf(alert), round, accepted, ending?.recorded].join()
        },
        keepClosedMs: KEEP_CLOSED_MS,
        maxClosed: MAX_CLOSED,
        onChange: (id) => {
          this.answers.applyEarly(id)
          ringer.changed(id)
          this.supervisor.review(id)
          arrivals.changed(id)
          uplinks.changed(id)
        },
      },
      records,
    )
    this.table = table
    this.duty = new Duty(parts, (clientId) => this.welcomeSoon(clientId))
    const audience = new Audience(parts, this.duty)
    const ringer: AlertDelivery = new AlertDelivery(parts, table, audience)
    const arrivals: Arrivals = new Arrivals(parts, table)
    const isListener = ({ id }: Identity): boolean => {
      const session = sessions.get(id)
      return session !== undefined && subscriptionTokens(session, ALERTS_TOPIC) !== ''
    }
    this.answers = new Answers({ ...parts, isListener }, table, audience, arrivals, records)
    this.listeners = new Listeners(parts, (clientId) => this.welcomeSoon(clientId))
    const hasParent = (): boolean => network.peers.get('parent')?.up ?? registry.count('grants') > 0
    const escalation = new Escalation({ ...parts, hasParent }, table, audience, this.listeners)
    this.supervisor = new Supervisor(parts, table, escalation)
    const uplinks: AlertUplinks = new AlertUplinks(parts, table, this.listeners, (alert) => this.makeRoomFor(alert))
    sessions.events.on('presence', (clientId) => {
      this.listeners.review(clientId)
      ringer.greet(clientId)
      this.duty.greet(clientId)
    })
    mesh.onOwnersChange((formerOwnerOf) => {
      const hasJustSettled = formerOwnerOf(mesh.self) === undefined
      if (hasJustSettled) for (const { id } of sessions.values()) ringer.greet(id)
    })
    migrateAlerts(parts, table, records)
  }

  isAbandoned(id: string): boolean {
    return this.table.find(id)?.value.ending?.reason !== undefined
  }

  /** Whether that event has raised an alert, or joined one that is open. */
  has(id: string): boolean {
    return (
      this.table.find(id) !== undefined || this.open().some(({ presses }) => presses?.some((each) => each.id === id))
    )
  }

  /** The most urgent first, and then the oldest. */
  list(): ListedAlert[] {
    const { clock, registry, termsOf } = this.parts
    const listed = this.open().map((alert) => {
      const ageMs = clock.monotonicMs() - (this.table.find(alert.event.id)?.openedMs ?? 0)
      return listedAlert(alert, termsOf(alert), registry, ageMs)
    })
    return listed.sort((a, b) => urgencyOf(a.priority) - urgencyOf(b.priority) || b.ageMs - a.ageMs)
  }

  /** What a rule's event is to say of the open alert of its key, which it joins or clears. */
  referenceFor(rule: string, key: unknown, clears: boolean): object | undefined {
    const [alert] = clears || key !== null ? this.openOf(rule, key) : []
    return alert && { alert: alert.event.id, ...(clears ? reachOf(alert) : { presses: pressesOf(alert) + 1 }) }
  }

  /** It is saved in the same commit as its event. An event of a key that has an open alert joins that. */
  raise(rule: string, raising: Alert['event'], location: Location | undefined, sources: InputSource[]): void {
    const { id, key, time, text, events } = raising
    const [known] = key === null ? [] : this.openOf(rule, key)
    if (known) {
      this.supervisor.join(known, { id, time, location })
      return
    }
    const quoted = JSON.stringify(events).length > MAX_INPUTS_LENGTH ? [] : events
    const event = { id, key, time, events: quoted, ...(typeof text === 'string' && { text }) }
    const alert = { rule, event, sources, location, steps: 0, told: [] }
    this.makeRoomFor(alert)
    this.table.put(id, alert, 'afterCommit')
    this.supervisor.review(id)
  }

  /** The rule has cleared its event for that value of `per`, and said so itself. */
  clear(rule: string, key: unknown): void {
    for (const alert of this.openOf(rule, key))
      this.table.put(alert.event.id, { ...alert, ending: { recorded: true } }, 'afterCommit')
  }

  /** An alert that may be about anybody else rings on without the device, and keeps its place for those who answer. */
  forgetErased(erased: ErasedData): void {
    for (const id of [...this.table.keys()]) {
      const alert = this.table.find(id)?.value as Alert
      const redaction = eventWithout(erased, alert.event, alert.sources)
      if (!redaction) continue
      const { event, sources, isOwn } = redaction
      // What was taken out earlier may have been somebody else's, and so may a press that joined under a shared key.
      const ends = isOwn && !alert.redacted && (!alert.presses || erased.hasKey(alert.event.key, []))
      const ending = alert.ending ?? (ends ? { reason: 'its device has been erased', recorded: false } : undefined)
      const location = ending && event.events.length === 0 ? undefined : alert.location
      const guest = alert.guest && { ...alert.guest, label: undefined }
      this.table.put(
        id,
        { ...alert, guest, event: { ...event, text: undefined }, sources, location, ending, redacted: true },
        'atOnce',
      )
    }
  }

  mayAnswer(client: Identity, id: string): boolean {
    return this.answers.mayAnswer(client, this.table.find(id)?.value)
  }

  /** Takes what a client has published on `$me/alerts`. */
  answer(client: Identity, payload: Uint8Array): AnswerOutcome {
    return this.answers.take(client, payload)
  }

  /** Call when rules have changed, or changed hands. */
  review(): void {
    const listeners = this.table.open.size > 0 ? this.listeners.all() : []
    for (const id of [...this.table.open]) this.supervisor.review(id, listeners)
  }

  private open(): Alert[] {
    return [...this.table.open].map((id) => this.table.find(id)?.value as Alert).filter(({ ending }) => !ending)
  }

  private openOf(rule: string, key: unknown): Alert[] {
    const written = JSON.stringify(key)
    return this.open().filter((each) => each.rule === rule && !each.guest && JSON.stringify(each.event.key) === written)
  }

  private makeRoomFor({ rule, guest }: Alert): void {
    const rivals = this.open().filter((each) => each.guest?.child === guest?.child && (guest || each.rule === rule))
    for (const oldest of rivals.slice(0, Math.max(0, rivals.length + 1 - MAX_OPEN)))
      this.supervisor.abandon(oldest, `more than ${MAX_OPEN} are open`)
  }

  private welcomeSoon(clientId: string): void {
    const { newcomers, table } = this
    if (table.open.size === 0) return
    if (newcomers.size === 0) {
      this.parts.clock.after(WELCOME_MS, () => {
        const listeners = this.listeners.all().filter(({ id }) => newcomers.has(id))
        newcomers.clear()
        for (const id of [...table.open]) this.supervisor.review(id, listeners)
      })
    }
    newcomers.add(clientId)
  }
}
