import type { Cancel } from '../gateway/base/clock.ts'

/** More than this at one instant is a loop that would spin a real gateway's processor. */
const MAX_EVENTS_AT_ONCE = 200_000

interface Event {
  atMs: number
  order: number
  action: (() => void) | undefined
}

/** Simulated time. Events run in order of time, and then in the order in which they were made. */
export class Timeline {
  nowMs = 0
  private readonly heap: Event[] = []
  private made = 0

  at(atMs: number, action: () => void): Cancel {
    const event: Event = { atMs: Math.max(atMs, this.nowMs), order: this.made++, action }
    const { heap } = this
    let index = heap.length
    for (; index > 0 && isBefore(event, heap[(index - 1) >> 1] as Event); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1] as Event
    }
    heap[index] = event
    return () => {
      event.action = undefined
    }
  }

  after(delayMs: number, action: () => void): Cancel {
    return this.at(this.nowMs + delayMs, action)
  }

  /** Returns early, and true, as soon as `done` holds. */
  run(durationMs: number, done: () => boolean = () => false): boolean {
    const endMs = this.nowMs + durationMs
    let atOnce = 0
    while (!done()) {
      if ((this.heap[0]?.atMs ?? Number.POSITIVE_INFINITY) > endMs) {
        this.nowMs = endMs
        return false
      }
      const event = this.takeFirst()
      atOnce = event.atMs === this.nowMs ? atOnce + 1 : 0
      if (atOnce > MAX_EVENTS_AT_ONCE) throw new Error(`time has stopped at ${this.nowMs} ms: something is looping`)
      this.nowMs = event.atMs
      event.action?.()
    }
    return true
  }

  private takeFirst(): Event {
    const { heap } = this
    const first = heap[0] as Event
    const last = heap.pop() as Event
    let index = 0
    for (let child = 1; child < heap.length; child = index * 2 + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as Event, heap[child] as Event)) child++
      if (isBefore(last, heap[child] as Event)) break
      heap[index] = heap[child] as Event
      index = child
    }
    if (heap.length > 0) heap[index] = last
    return first
  }
}

function isBefore(a: Event, b: Event): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order)
}

/** One direction of a connection: what is put in comes out later and in order, unless it is stalled or cut. */
export class Pipe {
  private readonly waiting: { dueMs: number; arrive(): void }[] = []
  private stalled = false
  private broken = false

  constructor(
    private readonly timeline: Timeline,
    private readonly delayMs: () => number,
  ) {}

  get length(): number {
    return this.waiting.length
  }

  send(arrive: () => void): void {
    if (this.broken) return
    const dueMs = Math.max(this.timeline.nowMs + this.delayMs(), this.waiting.at(-1)?.dueMs ?? 0)
    this.waiting.push({ dueMs, arrive })
    this.timeline.at(dueMs, () => this.flow())
  }

  stall(stalled: boolean): void {
    this.stalled = stalled
    this.timeline.after(0, () => this.flow())
  }

  /** What is on its way is lost. */
  cut(): void {
    this.broken = true
    this.waiting.length = 0
  }

  private flow(): void {
    while (!this.stalled && (this.waiting[0]?.dueMs ?? Number.POSITIVE_INFINITY) <= this.timeline.nowMs) {
      this.waiting.shift()?.arrive()
    }
  }
}
