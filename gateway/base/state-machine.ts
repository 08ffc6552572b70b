import assert from 'node:assert'

/** The states that each state may be left for. */
export type Transitions<State extends string> = Record<State, readonly State[]>

/** A named state. It throws on a transition that cannot be, and reports each one that happens. */
export class StateMachine<State extends string> {
  constructor(
    private readonly transitions: Transitions<State>,
    private current: State,
    private readonly report: (transition: string) => void,
  ) {}

  get state(): State {
    return this.current
  }

  moveTo(next: State, why: string): void {
    const { current } = this
    if (next === current) return
    assert(this.transitions[current].includes(next), `no transition from ${current} to ${next} (${why})`)
    this.current = next
    this.report(`${current} -> ${next}: ${why}`)
  }
}
