// What the stream says of itself. It says it in subjects that nothing is sent to, which last just as long as its messages.
import { CHANNEL_PREFIX } from './channels.ts'
import { FIELD_SLOTS, type Slots } from './selectors.ts'

/**
 * - `open`: 0.1.0 can link, and would not see a subject with selectors. So all are plain.
 * - `fenced`: 0.1.0 finds no `waypost.id.` subject, and leaves with an error. All are plain until it must have gone.
 * - `routed`: subjects have selectors.
 */
export const STAGES = ['open', 'fenced', 'routed'] as const
export type Stage = (typeof STAGES)[number]

const ID_PREFIXES: Record<Stage, string> = { open: 'waypost.id.', fenced: 'waypost.fenced.', routed: 'waypost.routed.' }
const SLOT_PREFIX = 'waypost.slot.'

export interface Layout {
  /** Tells the stream from an earlier one of its name. */
  id: string
  stage: Stage
  slots: Slots
}

/** Undefined if no gateway made the stream. */
export function layoutIn(subjects: readonly string[]): Layout | undefined {
  const after = (prefix: string): string | undefined =>
    subjects.find((subject) => subject.startsWith(prefix))?.slice(prefix.length)
  const slots = Array.from({ length: FIELD_SLOTS }, (_, slot) => after(`${SLOT_PREFIX}${slot}.`))
  for (const stage of STAGES) {
    const id = after(ID_PREFIXES[stage])
    if (id !== undefined) return { id, stage, slots }
  }
  return undefined
}

export function subjectsOf({ id, stage, slots }: Layout): string[] {
  const taken = slots.flatMap((field, slot) => (field === undefined ? [] : `${SLOT_PREFIX}${slot}.${field}`))
  return [`${CHANNEL_PREFIX}.>`, ID_PREFIXES[stage] + id, ...taken]
}

/** The same at every stage, so that the sites keep their places in the stream. */
export function nameOf({ id }: Layout): string {
  return ID_PREFIXES.open + id
}

/** A layout only grows, so of two views the one that says more is right. */
export function joinedLayout(known: Layout, seen: Layout): Layout {
  const stage = STAGES.indexOf(seen.stage) > STAGES.indexOf(known.stage) ? seen.stage : known.stage
  return { id: known.id, stage, slots: seen.slots.map((field, slot) => field ?? known.slots[slot]) }
}
