import type { Transition } from '../rule-schema.ts'
import { type Detector, type Emit, holdsFor, type Input } from './detector.ts'

interface MachineState {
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
export function stateMachine(states: Record<string, Transition[]>, initial: string): Detector<MachineState> {
  const triggered = Object.values(states).flatMap((transitions) => transitions.filter(({ on }) => on))
  const transitionsOf = ({ state }: MachineState): Transition[] => states[state] ?? []
  const nextTimerMs = (machine: MachineState): number =>
    Math.min(
      ...transitionsOf(machine).flatMap(({ after }) => (after !== undefined && after > machine.waitedMs ? after : [])),
    )

  function allows({ if: guard }: Transition, machine: MachineState, atMs: number, input?: Input): boolean {
    return holdsFor(guard, {
      event: input?.fields,
      entered: machine.entered.fields,
      seconds: (atMs - machine.sinceMs) / 1000,
    })
  }

  function follow(
    { to, publish }: Transition,
    from: string,
    next: Omit<MachineState, 'state' | 'waitedMs'>,
    emit: Emit,
  ): MachineState {
    const cause = `${next.entered.id} ${next.hops}`
    emit({ inputs: [next.entered], state: to, details: { previous: from }, cause, actions: publish, lasting: true })
    return { ...next, state: to, waitedMs: 0 }
  }

  return {
    sources: triggered.flatMap(({ on }) => on ?? []),
    ordered: true,
    take(held, input, matched, emit) {
      const arrival = { sinceMs: input.atMs, entered: input, hops: 0 }
      const machine = held ?? { ...arrival, state: initial, waitedMs: 0 }
      const taken = transitionsOf(machine).find(
        (each) => matched.includes(triggered.indexOf(each)) && allows(each, machine, input.atMs, input),
      )
      if (taken) return follow(taken, machine.state, arrival, emit)
      if (!held) emit({ inputs: [input], state: initial, lasting: true })
      return machine
    },
    dueMs: (machine) => (Number.isFinite(nextTimerMs(machine)) ? machine.sinceMs + nextTimerMs(machine) : undefined),
    expire(machine, atMs, emit) {
      const waitedMs = nextTimerMs(machine)
      const taken = transitionsOf(machine).find((each) => each.after === waitedMs && allows(each, machine, atMs))
      const arrival = { sinceMs: atMs, entered: machine.entered, hops: machine.hops + 1 }
      return taken ? follow(taken, machine.state, arrival, emit) : { ...machine, waitedMs }
    },
  }
}
