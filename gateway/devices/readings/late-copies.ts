/** How far one radio may lag behind another. */
const MAX_LAG_MS = 2000
const MAX_FRAMES = 16
const MAX_RECEIVERS = 64

interface RecentFrame {
  content: string
  heardBy: Set<string>
  replacedAtMs: number
}

/**
 * A door opens and shuts, and a slower radio then reports the opening. That must not open it again, but a real second
 * opening has the same bytes. They differ in whether that radio has already reported the shutting.
 */
export class LateCopies {
  /** One device's frames, oldest first, without consecutive repeats. */
  #frames: RecentFrame[] = []

  /** Whether `receiver` is reporting a frame that a newer one has replaced. */
  isLate(receiver: string, content: string, nowMs: number): boolean {
    this.#frames = this.#frames.filter(({ replacedAtMs }) => nowMs - replacedAtMs < MAX_LAG_MS).slice(-MAX_FRAMES)
    const newest = this.#frames.at(-1)
    const reached = this.#frames.findLastIndex(({ heardBy }) => heardBy.has(receiver))
    const copied = this.#frames.find((frame, index) => index >= reached && frame.content === content)
    if (copied) {
      if (copied.heardBy.size < MAX_RECEIVERS) copied.heardBy.add(receiver)
      return copied !== newest
    }
    if (newest) newest.replacedAtMs = nowMs
    this.#frames.push({ content, heardBy: new Set([receiver]), replacedAtMs: Number.POSITIVE_INFINITY })
    return false
  }
}
