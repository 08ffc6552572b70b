import type { Condition } from '../../filters/conditions/condition.ts'
import type { Policy, Step } from '../rule-schema.ts'
import { type Detector, type Emit, holdsFor, type Input } from './detector.ts'

/** For one value of `per`. Past these the oldest match, and the oldest repeat, is given up. */
const MAX_OPEN_MATCHES = 64
const MAX_REPEATS = 32
/** For all values of `per` together. */
const MAX_NEGATIONS = 32

interface CompositionOptions {
  inOrder: boolean
  steps: readonly Step[]
  withinMs: number | undefined
  where: Condition | undefined
  policy: Policy
  onOverflow(): void
}

/** A match in the making. */
interface Match {
  /** By step. */
  inputs: (Input | null)[]
  /** Under `cumulative`: further inputs for steps that have one. */
  repeats: Input[]
  /** What would have forbidden it came so shortly before an input that it may truly have come after. */
  doubtful?: true
}

interface Matches {
  /** Oldest first. */
  open: Match[]
  /** The latest input of each `not` that leads a sequence. */
  vetoes: (Input | null)[]
}

/** `all` and `sequence`. */
export class Composition implements Detector<Matches> {
  readonly sources: readonly Step[]
  readonly ordered = true
  private readonly wanted: number[]
  /** Whether a match that has all its inputs must still wait out `within`. */
  private readonly awaitsAbsence: boolean
  /** The latest inputs of `not` steps. They matter only for a moment, so they are not worth saving. */
  private readonly negations: { key: string; steps: number[]; input: Input }[] = []

  constructor(private readonly options: CompositionOptions) {
    const { steps, inOrder } = options
    this.sources = steps
    this.wanted = steps.flatMap(({ negated }, index) => (negated ? [] : index))
    this.awaitsAbsence = inOrder ? steps.at(-1)?.negated === true : this.wanted.length < steps.length
  }

  take(
    held: Matches | undefined,
    input: Input,
    matched: readonly number[],
    emit: Emit,
    key: string,
  ): Matches | undefined {
    const state = held ?? { open: [], vetoes: [] }
    const negated = matched.filter((index) => !this.wanted.includes(index))
    const wanted = matched.filter((index) => this.wanted.includes(index))
    state.open = state.open.filter((match) => !negated.some((index) => this.forbids(match, index, input)))
    if (wanted.length > 0) this.consume(state, input, wanted)
    for (const match of state.open) if (this.mayBeForbidden(match, input, key)) match.doubtful = true
    if (negated.length > 0 && this.negations.push({ key, steps: negated, input }) > MAX_NEGATIONS)
      this.negations.shift()
    if (this.options.inOrder) for (const index of negated) if (index < this.firstWanted) state.vetoes[index] = input
    state.vetoes = Array.from(state.vetoes, (veto) => veto ?? null)

    const finished = this.awaitsAbsence ? [] : state.open.filter((match) => this.isWhole(match))
    state.open = state.open.filter((match) => !finished.includes(match))
    for (const match of finished) this.report(match, emit)
    for (; state.open.length > MAX_OPEN_MATCHES; state.open.shift()) this.options.onOverflow()
    return unlessEmpty(state)
  }

  dueMs({ open, vetoes }: Matches): number | undefined {
    const { withinMs } = this.options
    const starts = [...open.map(startOf), ...vetoes.flatMap((veto) => veto?.atMs ?? [])]
    return withinMs === undefined ? undefined : Math.min(...starts) + withinMs
  }

  expire(state: Matches, atMs: number, emit: Emit): Matches | undefined {
    const isOver = (startMs: number): boolean => startMs + (this.options.withinMs as number) <= atMs
    state.vetoes = state.vetoes.map((veto) => (veto && !isOver(veto.atMs) ? veto : null))
    state.open = state.open.filter((match) => {
      if (!isOver(startOf(match))) return true
      if (this.isWhole(match)) this.report(match, emit)
      if (this.isWhole(match) || this.options.inOrder || this.options.policy !== 'recent') return false
      // The other steps' latest inputs may still be young enough.
      match.inputs = match.inputs.map((input) => (input && !isOver(input.atMs) ? input : null))
      return match.inputs.some(Boolean)
    })
    return unlessEmpty(state)
  }

  private get firstWanted(): number {
    return this.wanted[0] as number
  }

  private consume(state: Matches, input: Input, steps: readonly number[]): void {
    const { policy, inOrder } = this.options
    const extend = (match: Match): boolean =>
      steps.some((step) => this.awaits(match, step) && this.put(match, step, input))
    const open = (): void => {
      const match = { inputs: this.sources.map(() => null), repeats: [] }
      const vetoed = state.vetoes.some(
        (veto, index) =>
          veto && this.fits({ ...match, inputs: this.with(match, this.firstWanted, input) }, index, veto),
      )
      if (vetoed || !extend(match)) return
      state.open = policy === 'recent' ? [match] : [...state.open, match]
    }
    const [only] = state.open
    if (policy === 'sliding') {
      for (const match of state.open) extend(match)
      open()
    } else if (!state.open.some(extend)) {
      if (only && policy === 'cumulative') this.repeat(only, input, steps)
      else if (only && policy === 'recent' && !inOrder) steps.some((step) => this.put(only, step, input))
      else open()
    }
  }

  private repeat(match: Match, input: Input, steps: readonly number[]): void {
    if (!steps.some((step) => match.inputs[step] && this.fits(match, step, input))) return
    match.repeats.push(input)
    if (match.repeats.length > MAX_REPEATS) match.repeats.shift()
  }

  private awaits({ inputs }: Match, step: number): boolean {
    return this.options.inOrder ? this.wanted.find((index) => !inputs[index]) === step : !inputs[step]
  }

  /** Returns false, changing nothing, if a condition across the events forbids it. */
  private put(match: Match, step: number, input: Input): boolean {
    const next = { ...match, inputs: this.with(match, step, input) }
    if (!this.fits(match, step, input)) return false
    if (this.isWhole(next) && !holdsFor(this.options.where, this.byName(next.inputs))) return false
    match.inputs = next.inputs
    return true
  }

  /** In a sequence, a `not` holds between its neighbours. In `all`, it holds for the whole of `within`. */
  private forbids(match: Match, step: number, input: Input): boolean {
    const isBetween = (): boolean =>
      step > this.firstWanted && this.wanted.every((index) => index < step === (match.inputs[index] !== null))
    return (!this.options.inOrder || isBetween()) && this.fits(match, step, input)
  }

  private mayBeForbidden(match: Match, latest: Input, key: string): boolean {
    return (
      match.inputs.includes(latest) &&
      this.negations.some(
        ({ key: own, steps, input }) =>
          own === key && mayBeReversed(input, latest) && steps.some((step) => this.forbids(match, step, input)),
      )
    )
  }

  private fits(match: Match, step: number, input: Input): boolean {
    const condition = this.sources[step]?.if
    return !condition || holdsFor(condition, this.byName(this.with(match, step, input)))
  }

  private with({ inputs }: Match, step: number, input: Input): (Input | null)[] {
    return inputs.with(step, input)
  }

  private isWhole({ inputs }: Match): boolean {
    return this.wanted.every((index) => inputs[index])
  }

  private byName(inputs: readonly (Input | null)[]): object {
    return Object.fromEntries(this.sources.map(({ as }, index) => [as ?? `e${index + 1}`, inputs[index]?.fields]))
  }

  private report({ inputs, repeats, doubtful }: Match, emit: Emit): void {
    const chosen = inputs.filter((input) => input !== null)
    const isClose = (input: Input, index: number): boolean => mayBeReversed(chosen[index - 1], input)
    emit({
      inputs: [...chosen, ...repeats].sort((a, b) => a.atMs - b.atMs),
      cause: chosen.map(({ id }) => id).join(' '),
      uncertain: doubtful ?? (this.options.inOrder && chosen.some(isClose)),
    })
  }
}

function mayBeReversed(earlier: Input | undefined, later: Input): boolean {
  return earlier !== undefined && earlier.origin !== later.origin && later.atMs - later.spreadMs <= earlier.atMs
}

function startOf({ inputs }: Match): number {
  return Math.min(...inputs.flatMap((input) => input?.atMs ?? []))
}

function unlessEmpty(state: Matches): Matches | undefined {
  return state.open.length > 0 || state.vetoes.some(Boolean) ? state : undefined
}
