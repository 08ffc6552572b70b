const MAX_MARKS = 48

/** An origin's entries past `seq` lie past `at` in the stream. */
type Mark = [seq: number, at: number]

/** What the stream has of one origin, and roughly where. */
export interface SentMarks {
  /** The `seq` of its last post. */
  last: number
  /** Ascending: close together lately, and further apart the older they are. */
  marks: Mark[]
}

/** The origin's entries up to `seq` have been stored, somewhere past `at`. */
export function noteSent(sent: SentMarks, seq: number, at: number): void {
  const { marks } = sent
  marks.push([sent.last, at])
  sent.last = seq
  if (marks.length <= MAX_MARKS) return
  const atOf = (index: number): number => (marks[index] as Mark)[1]
  /** How much further back a search would begin without the mark, against how far back it has to. */
  const worth = (index: number): number => (atOf(index + 1) - atOf(index - 1)) / (at - atOf(index + 1) + 1)
  let least = 1
  for (let index = 2; index < marks.length - 1; index++) if (worth(index) < worth(least)) least = index
  marks.splice(least, 1)
}

/** A place in the stream before all of the origin's posts past `seq`, if one is known. */
export function placeBefore({ last, marks }: SentMarks, seq: number): number | undefined {
  return seq >= last ? Number.MAX_SAFE_INTEGER : marks.findLast(([after]) => after <= seq)?.[1]
}
