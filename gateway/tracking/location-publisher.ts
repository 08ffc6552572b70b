import type { Cancel, Clock } from '../base/clock.ts'
import type { Mesh, OwnerOf } from '../overlay/mesh/mesh.ts'
import type { LocationTopics } from './location-topics.ts'
import type { Locations } from './locations.ts'
import type { Positions } from './position-fusion.ts'

/** For members to agree on what has happened, before the owner corrects a topic. */
const REVIEW_MS = 1000

interface AnnouncerParts {
  mesh: Mesh
  clock: Clock
  topics: LocationTopics
  positions: Positions
  locations: Locations
}

/** Publishes the locations that this gateway speaks for: its own, and those of the devices and clients that it owns. */
export class LocationPublisher {
  readonly #due = new Set<string>()
  #cancelReview: Cancel | undefined
  #reviewingAll = false
  #stopped = false

  constructor(private readonly parts: AnnouncerParts) {
    parts.mesh.onOwnersChange((formerOwnerOf) => this.#changeHands(formerOwnerOf))
  }

  announce(object: string): void {
    const { mesh, topics, positions, locations } = this.parts
    if (this.#stopped || !this.#speaksFor(object)) return
    const position = locations.positionOf(object)
    if (position) topics.announce(object, position)
    else if (mesh.syncing) this.reviewLater(object)
    // The rest of the site may still hear it, and must not be told otherwise when the links are back.
    else if (positions.isMobile(object)) topics.announceLost(object, { durable: !mesh.inMinority })
    else topics.clear(object)
  }

  reviewLater(object: string): void {
    if (this.#stopped || !this.#speaksFor(object)) return
    this.#due.add(object)
    this.#cancelReview ??= this.parts.clock.after(REVIEW_MS, () => {
      const due = [...this.#due]
      this.#cancelReview = undefined
      this.#due.clear()
      for (const each of due) this.announce(each)
    })
  }

  /** Waits for what is being restored, so that a restart publishes only what has changed. */
  reviewAllSoon(): void {
    if (this.#reviewingAll) return
    this.#reviewingAll = true
    this.parts.clock.soon(() => {
      this.#reviewingAll = false
      for (const object of this.#all()) this.announce(object)
    })
  }

  stop(): void {
    this.#stopped = true
    this.#cancelReview?.()
  }

  #all(): Set<string> {
    return new Set([...this.parts.locations.objects(), ...this.parts.topics.objects()])
  }

  #speaksFor(object: string): boolean {
    const { mesh, positions } = this.parts
    return positions.isGateway(object) ? object === mesh.self && mesh.settled : mesh.owns(object)
  }

  #changeHands(formerOwnerOf: OwnerOf): void {
    const { mesh, topics, positions } = this.parts
    for (const object of this.#all()) {
      if (!positions.isGateway(object) && mesh.ownerOf(object) !== formerOwnerOf(object)) topics.forgetPassing(object)
    }
    // A former owner's last words may still be on their way.
    if (mesh.alone) this.reviewAllSoon()
    else for (const object of this.#all()) this.reviewLater(object)
    this.parts.clock.soon(() => this.announce(mesh.self))
  }
}
