import type { Cancel } from '../../base/clock.ts'
import { recordKind, type StoredRecords } from '../../log/stored-records.ts'
import type { UnsavedEntry } from '../../sessions/delivery/unsaved-publishes.ts'
import type { Identity } from '../../sessions/identity.ts'
import type { Posting } from '../../sessions/wills.ts'
import type { MessageOf } from '../links/messages.ts'
import type { Network } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'

const RETRIES = recordKind<Kept>('custody')
const ASK_AGAIN_MS = 1000

interface Kept extends UnsavedEntry {
  client: Identity
  posting: Posting
}

type Ports = Pick<OverlayPorts, 'log' | 'journal' | 'clock'>

/**
 * QoS 2 messages that were sent again here while their first try was in another gateway's unfinished commit. Each is
 * acknowledged from this disk, and enters here only if that gateway turns out to have lost it.
 */
export class Qos2Retries {
  private readonly kept = new Map<string, Kept>()
  private cancelAsking: Cancel | undefined

  constructor(
    private readonly ports: Ports,
    private readonly network: Network,
    private readonly enter: (client: Identity, posting: Posting) => void,
    records: StoredRecords,
  ) {
    for (const [key, kept] of records.all(RETRIES)) this.kept.set(key, kept)
    network.on('saved-request', (request) => this.answer(request))
    network.on('saved-answer', ({ from, origin, seq, saved }) => {
      if (network.speaksFor(from, origin)) this.settle(keyOf({ origin, seq }), saved)
    })
    this.askLater()
  }

  keep({ id, user }: Identity, posting: Posting, entry: UnsavedEntry): void {
    const kept = { ...entry, client: { id, user }, posting: { ...posting, payload: new Uint8Array(posting.payload) } }
    this.kept.set(keyOf(entry), kept)
    this.ports.journal.save(RETRIES, keyOf(entry), () => kept)
    this.askLater()
  }

  private askLater(): void {
    const { network } = this
    if (this.kept.size === 0) return
    this.cancelAsking ??= this.ports.clock.after(ASK_AGAIN_MS, () => {
      this.cancelAsking = undefined
      for (const [key, { client, origin, seq }] of this.kept) {
        if (network.reaches(origin)) network.send(origin, { type: 'saved-request', client, origin, seq })
        else if (network.routes.get(origin)?.gone !== false) this.settle(key, false)
      }
      this.askLater()
    })
  }

  /** Says nothing while the commit has yet to end. */
  private answer({ from, client, origin, seq }: MessageOf<'saved-request'>): void {
    const { network } = this
    const { log } = this.ports
    const tell = (saved: boolean): void => network.send(from, { type: 'saved-answer', client, origin, seq, saved })
    if (!log.isOfThisRun(origin, seq)) log.pick(origin, [seq], ({ entries }) => tell(entries.length > 0))
    else if (!log.isOverdue(seq)) tell(true)
  }

  private settle(key: string, saved: boolean): void {
    const kept = this.kept.get(key)
    if (!kept) return
    this.kept.delete(key)
    this.ports.journal.remove(RETRIES, key)
    if (!saved) this.enter(kept.client, kept.posting)
  }
}

function keyOf({ origin, seq }: UnsavedEntry): string {
  return `${seq} ${origin}`
}
