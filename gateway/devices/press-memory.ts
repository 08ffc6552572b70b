/** A frame with the same packet id is the same press until it has been off the air this long. */
const NUMBERED_WINDOW_MS = 10_000
/** Without a packet id only silence tells two presses apart. */
const UNNUMBERED_WINDOW_MS = 2500
const MAX_REMEMBERED = 16

/** What tells the copies of one press from another press. */
export interface PressMark {
  action: string
  packetId?: number | undefined
}

export function windowMsOf({ packetId }: PressMark): number {
  return packetId === undefined ? UNNUMBERED_WINDOW_MS : NUMBERED_WINDOW_MS
}

export function keyOfPress({ action, packetId }: PressMark): string {
  return `${action}${packetId ?? ''}`
}

/** One device's latest presses. A press is repeated on air for as long as the device likes, so each copy renews it. */
export class PressMemory {
  readonly #heardAtMs = new Map<string, number>()

  /** Returns whether it is a press that has not been heard before. */
  hear(press: PressMark, atMs: number): boolean {
    const key = keyOfPress(press)
    const lastMs = this.#heardAtMs.get(key)
    this.#heardAtMs.delete(key)
    this.#heardAtMs.set(key, Math.max(atMs, lastMs ?? atMs))
    if (this.#heardAtMs.size > MAX_REMEMBERED) this.#heardAtMs.delete(this.#heardAtMs.keys().next().value as string)
    return lastMs === undefined || atMs - lastMs > windowMsOf(press)
  }
}
