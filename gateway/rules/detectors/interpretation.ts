import type { Rule, Source } from '../rule-schema.ts'
import { type Detector, type Emit, holdsFor, type Input } from './detector.ts'

const UNKNOWN = 'unknown'

interface Knowledge {
  /** The latest of each source. */
  inputs: (Input | null)[]
  latest: Input
  label?: string
}

/** Maps the latest readings of several sources to the first label whose condition they meet. An event marks each change. */
export function interpretation(
  named: Record<string, Source>,
  labels: NonNullable<Rule['labels']>,
  staleAfterMs: number | undefined,
): Detector<Knowledge> {
  const names = Object.keys(named)

  function judge(knowledge: Knowledge, cause: string, emit: Emit): Knowledge {
    const { inputs, latest, label: previous } = knowledge
    const fields = Object.fromEntries(names.map((name, index) => [name, inputs[index]?.fields]))
    const label = labels.find((each) => holdsFor(each.if, fields))?.label ?? UNKNOWN
    const known = [...new Map(inputs.flatMap((input) => (input ? [[input.id, input] as const] : []))).values()]
    if (label !== previous) {
      const sorted = known.length > 0 ? known.sort((a, b) => a.atMs - b.atMs) : [latest]
      emit({ inputs: sorted, state: label, details: { previous }, cause, lasting: true })
    }
    return { ...knowledge, label }
  }

  return {
    sources: Object.values(named),
    ordered: true,
    take(held, input, matched, emit) {
      const inputs = names.map((_, index) => (matched.includes(index) ? input : (held?.inputs[index] ?? null)))
      return judge({ ...held, inputs, latest: input }, input.id, emit)
    },
    dueMs({ inputs }) {
      const times = inputs.flatMap((input) => input?.atMs ?? [])
      return staleAfterMs === undefined || times.length === 0 ? undefined : Math.min(...times) + staleAfterMs
    },
    expire(knowledge, atMs, emit) {
      const isStale = (input: Input | null): boolean => input !== null && input.atMs + (staleAfterMs as number) <= atMs
      const inputs = knowledge.inputs.map((input) => (isStale(input) ? null : input))
      return judge({ ...knowledge, inputs }, `stale ${knowledge.inputs.find(isStale)?.id}`, emit)
    },
  }
}
