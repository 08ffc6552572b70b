import { MeshRpc } from '../overlay/mesh/mesh-rpc.ts'
import { isSharedHold } from '../sessions/delivery/delivery.ts'
import type { TransactionParts } from './parts.ts'
import { consumedNames } from './transaction.ts'
import type { TransactionRecord, TransactionTable } from './transaction-table.ts'

const ANSWER_MS = 1000

interface Bid {
  name: string
  ref: string
  /** Its own twins are no rivals. */
  twins: string[]
}

/**
 * Each gateway has its own `$share` group, so workers at two of them get the same job. The member that owns the job's
 * name lets one transaction consume it. If that does not answer, the job may be done twice, as in any partition.
 */
export class Arbiter {
  private readonly bids: MeshRpc<Bid, boolean>
  /** By name: the transaction that may consume it. */
  private readonly grants = new Map<string, string>()
  private readonly results = new Map<string, { unanswered: number; hasLost: boolean }>()

  constructor(
    private readonly parts: TransactionParts,
    private readonly table: TransactionTable,
    private readonly onAnswer: (ref: string) => void,
  ) {
    this.bids = new MeshRpc('consume', parts.mesh, parts.clock, (bid, reply) => reply(this.grant(bid)))
  }

  /** Asks, the first time. */
  resultOf(found: TransactionRecord): 'waiting' | 'won' | 'lost' {
    const { mesh } = this.parts
    const { ref, value } = found
    let result = this.results.get(ref)
    if (!result) {
      const names = mesh.alone ? [] : consumedNames(value).filter(isSharedHold)
      const twins = this.table.twinsOf(found).map((twin) => twin.ref)
      const asked = { unanswered: names.length, hasLost: false }
      for (const name of names) {
        this.bids.ask(mesh.ownerOf(name) ?? mesh.self, { name, ref, twins }, ANSWER_MS, (isGranted) => {
          asked.unanswered--
          asked.hasLost ||= isGranted === false
          this.onAnswer(ref)
        })
      }
      result = asked
      this.results.set(ref, result)
    }
    return result.hasLost ? 'lost' : result.unanswered > 0 ? 'waiting' : 'won'
  }

  forget({ ref, value }: TransactionRecord): void {
    this.results.delete(ref)
    for (const name of consumedNames(value)) if (this.grants.get(name) === ref) this.grants.delete(name)
  }

  private grant({ name, ref, twins }: Bid): boolean {
    const consumer = this.table.claimsOn(name).find(({ claim }) => claim === 'consumed')?.ref
    const holder = consumer ?? this.grants.get(name) ?? ref
    if (holder !== ref && !twins.includes(holder) && this.table.find(holder)?.value.outcome?.state !== 'aborted')
      return false
    if (!this.table.find(ref)?.value.isFinished) this.grants.set(name, ref)
    return true
  }
}
