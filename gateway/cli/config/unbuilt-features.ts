import type { Problem } from '../../site/site-problems.ts'

/** A key that is accepted although what it asks for is not built. Delete its row when it is. */
export interface UnbuiltFeature {
  /** `*` stands for any name or list item. */
  key: string
  /** Given the value as the file has it. Without this, any value counts. */
  when?: (written: unknown) => boolean
  feature: string
  consequence: string
  /** Running without the feature would be unsafe, so the gateway does not start. */
  stopsStart?: true
}

export const unbuiltInConfig: readonly UnbuiltFeature[] = [
  { key: 'overlay.backbone', feature: 'the backbone', consequence: 'Sites are joined by uplinks only.' },
]

/** One problem for each feature that the file asks for, at its first use. */
export function findUnbuilt(
  features: readonly UnbuiltFeature[],
  content: unknown,
): { errors: Problem[]; warnings: Problem[] } {
  const errors: Problem[] = []
  const warnings: Problem[] = []
  for (const { key, when, feature, consequence, stopsStart } of features) {
    const [first, ...others] = [...valuesAt(content, key.split('.'), [])].filter(({ value }) => when?.(value) ?? true)
    if (!first) continue
    const elsewhere = others.length > 0 ? ` (here and ${others.length} more)` : ''
    const problems = stopsStart ? errors : warnings
    problems.push({ path: first.path, message: `${feature} is not built yet${elsewhere}. ${consequence}` })
  }
  return { errors, warnings }
}

function* valuesAt(
  value: unknown,
  steps: string[],
  path: PropertyKey[],
): Iterable<{ path: PropertyKey[]; value: unknown }> {
  const [step, ...rest] = steps
  if (step === undefined) yield { path, value }
  else if (typeof value === 'object' && value !== null) {
    for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      if (step === '*' || step === key) yield* valuesAt(child, rest, [...path, key])
    }
  } else if (step === '*' && value !== null) {
    // A list of one, written without brackets.
    yield* valuesAt(value, rest, path)
  }
}
