import type { Cancel, Clock } from '../../gateway/base/clock.ts'

/** Commonest first. */
const USUAL_BAUDS = [9600, 4800, 115_200, 38_400, 57_600, 19_200, 230_400, 460_800]
/** Long enough for a whole sentence from a receiver that reports every two seconds. */
const LISTEN_MS = 2500
const SILENT_AFTER_TURNS = USUAL_BAUDS.length

export interface SearchedLine {
  setBaud(baud: number): void
  /** Called while nothing has been heard for as long as it takes to try every rate. */
  onSilence(forMs: number): void
}

/** Tries each rate in turn until sentences arrive, and again if they stop. With a fixed rate it only listens. */
export class BaudSearch {
  readonly #bauds: number[]
  #index = 0
  #silentTurns = 0
  #found = false

  constructor(baud: number | 'auto') {
    this.#bauds = baud === 'auto' ? USUAL_BAUDS : [baud]
  }

  get baud(): number {
    return this.#bauds[this.#index] as number
  }

  heard(): void {
    this.#found = true
    this.#silentTurns = 0
  }

  start(clock: Clock, line: SearchedLine): Cancel {
    const endTurn = (): void => {
      cancel = clock.after(LISTEN_MS, endTurn)
      this.#silentTurns += 1
      if (this.#silentTurns >= SILENT_AFTER_TURNS) {
        this.#found = false
        line.onSilence(this.#silentTurns * LISTEN_MS)
      }
      if (this.#found || this.#bauds.length === 1) return
      this.#index = (this.#index + 1) % this.#bauds.length
      line.setBaud(this.baud)
    }
    let cancel = clock.after(LISTEN_MS, endTurn)
    return () => cancel()
  }
}
