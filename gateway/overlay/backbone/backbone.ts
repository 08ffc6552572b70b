import type { StoredRecords } from '../../log/stored-records.ts'
import type { LinkWatcher } from '../links/network.ts'
import type { OverlayPorts } from '../ports.ts'
import type { BorderParts } from './border.ts'
import { Carrier, type CarrierParts } from './carrier.ts'
import type { Dial } from './cluster.ts'
import { Exporter } from './exporter.ts'
import { StreamPositions } from './stream-positions.ts'

/** A place in the stream that moves by other sites' traffic alone is saved this often, lest it fall out of the stream. */
const SAVE_PLACE_MS = 3_600_000

export interface BackboneFigures {
  /** The member that holds the connection, or `null` while there is none. */
  carrier: string | null
  /** Messages that wait at this gateway to be sent. */
  backlog: number
  problem?: string | undefined
  /** Neither this gateway nor a carrier has `overlay.export`. */
  exportsNothing?: true
}

type Parts = CarrierParts & Omit<BorderParts, 'positions'> & Pick<OverlayPorts, 'feeds' | 'journal' | 'retention'>

/** This gateway's part in joining its site to others. In a site with no backbone it does nothing. */
export class Backbone implements LinkWatcher {
  private readonly carrier: Carrier
  private exporter: Exporter | undefined
  private started = false

  constructor(
    private readonly parts: Parts,
    records: StoredRecords,
  ) {
    const { network, mesh, terms } = parts
    const carrier = new Carrier(parts, () => ({ ...parts, positions }))
    this.carrier = carrier
    if (Exporter.wasSaved(records)) this.exporter = new Exporter(this.parts, network, carrier, terms, records)
    const positions: StreamPositions = new StreamPositions(this.parts, network, mesh, carrier, () => this.exporter)
    // Later, since the overlay may be in the middle of the message that brought the news.
    terms.onChange(() => this.parts.clock.soon(() => this.termsChanged()))
  }

  start(): void {
    this.started = true
    this.termsChanged()
    this.savePlaceLater(undefined)
  }

  /** Lets this gateway carry the link. */
  use(dial: Dial): void {
    this.carrier.use(dial)
  }

  stop(): void {
    this.carrier.stop()
  }

  routesChanged(): void {
    if (!this.started || !(this.exporter || this.parts.network.peers.has('backbone'))) return
    this.carrier.review()
    this.exporter?.routesChanged()
  }

  figures(): BackboneFigures | undefined {
    const { reach, problem } = this.carrier
    const { exporter } = this
    const unlisted = this.parts.terms.exportFilters().length === 0 && { exportsNothing: true as const }
    return exporter && { carrier: reach?.member ?? null, backlog: exporter.backlog, problem, ...unlisted }
  }

  private termsChanged(): void {
    const { network, terms, onChange } = this.parts
    terms.declare()
    if (!terms.active && !this.exporter) return
    if (!terms.active) this.exporter?.remove()
    else this.exporter?.termsChanged()
    this.exporter = terms.active
      ? (this.exporter ?? new Exporter(this.parts, network, this.carrier, terms, undefined))
      : undefined
    this.routesChanged()
    this.carrier.reviewSessions()
    onChange()
  }

  private savePlaceLater(saved: number | undefined): void {
    const { network } = this.parts
    const { clock, log, feeds } = this.parts
    clock.after(SAVE_PLACE_MS, () => {
      const origin = network.backboneOrigin()
      const head = origin === undefined ? saved : log.head(origin)
      if (head !== saved) {
        network.routes.save()
        feeds.checkpoint()
      }
      this.savePlaceLater(head)
    })
  }
}
