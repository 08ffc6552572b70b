import type { Transition } from '../rule-schema.ts'
import { type Detector, type Emit, holdsFor, type Input } from './detector.ts'

interface Standing {
  state: string
  sinceMs: number
  /** The input that led here, by itself or through timers. */
  entered: Input
  /** How many timers have led on since that input. */
  hops: number
  /** The timers up to this long have run, and their guards have refused. */
  waitedMs: number
}

/** A machine for each value of `per`, which comes into being at its first input. The first transition that fits is taken. */
export function stateMachine(states: Record<string, Transition[]>, initial: string): Detector<Standing> {
  const triggered = Object.values(states).flatMap((transitions) => transitions.filter(({ on }) => on))
  const transitionsOf = ({ state }: Standing): Transition[] => states[state] ?? []
  const nextTimerMs = (standing: Standing): number =>
    Math.min(
      ...transitionsOf(standing).flatMap(({ after }) =>
        after !== undefined && after > standing.waitedMs ? after : [],
      ),
    )

  function allows({ if: guard }: Transition, standing: Standing, atMs: number, input?: Input): boolean {
    return holdsFor(guard, {
      event: input?.fields,
      entered: standing.entered.fields,
      seconds: (atMs - standing.sinceMs) / 1000,
    })
  }

  function follow(
    { to, publish }: Transition,
    from: string,
    next: Omit<Standing, 'state' | 'waitedMs'>,
    emit: Emit,
  ): Standing {
    const cause = `${next.entered.id} ${next.hops}`
    emit({ inputs: [next.entered], state: to, details: { previous: from }, cause, actions: publish, lasting: true })
    return { ...next, state: to, waitedMs: 0 }
  }

  return {
    sources: triggered.flatMap(({ on }) => on ?? []),
    ordered: true,
    take(held, input, matched, emit) {
      const arrival = { sinceMs: input.atMs, entered: input, hops: 0 }
      const standing = held ?? { ...arrival, state: initial, waitedMs: 0 }
      const taken = transitionsOf(standing).find(
        (each) => matched.includes(triggered.indexOf(each)) && allows(each, standing, input.atMs, input),
      )
      if (taken) return follow(taken, standing.state, arrival, emit)
      if (!held) emit({ inputs: [input], state: initial, lasting: true })
      return standing
    },
    dueMs: (standing) =>
      Number.isFinite(nextTimerMs(standing)) ? standing.sinceMs + nextTimerMs(standing) : undefined,
    expire(standing, atMs, emit) {
      const waitedMs = nextTimerMs(standing)
      const taken = transitionsOf(standing).find((each) => each.after === waitedMs && allows(each, standing, atMs))
      const arrival = { sinceMs: atMs, entered: standing.entered, hops: standing.hops + 1 }
      return taken ? follow(taken, standing.state, arrival, emit) : { ...standing, waitedMs }
    },
  }
}
