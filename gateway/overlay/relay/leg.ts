import { Queue } from '../../base/queue.ts'
import type { Link } from '../links/link.ts'
import type { CircuitFrame } from './circuit-frames.ts'

/** A direct link, as the circuits over it share it. They take turns, and their windows bound what waits. */
export class Leg {
  /** By circuit. The first has the next turn. */
  private readonly waiting = new Map<string, Queue<CircuitFrame>>()

  constructor(private readonly link: Link) {}

  get member(): string {
    return this.link.name
  }

  send(id: string, frame: CircuitFrame): void {
    if (this.waiting.size === 0 && this.link.writable) {
      this.link.send({ type: 'circuit', id, frame })
      return
    }
    const queue = this.waiting.get(id) ?? new Queue()
    queue.push(frame)
    this.waiting.set(id, queue)
  }

  /** Sends one frame even if the link's own traffic has just filled it, so that neither starves the other. */
  pump(): void {
    for (const [id, queue] of this.waiting) {
      this.link.send({ type: 'circuit', id, frame: queue.shift() as CircuitFrame })
      this.waiting.delete(id)
      if (queue.length > 0) this.waiting.set(id, queue)
      if (!this.link.writable) return
    }
  }
}
