/** When a subscriber sees a transaction's messages. Each time, they enter the log as entries of that stage. */
export const STAGES = ['immediate', 'deferred', 'commit', 'abort'] as const
export type Stage = (typeof STAGES)[number]

/** What a filter asks for instead of committed messages. `any` is for feeds that only keep entries for others. */
export type Visibility = Exclude<Stage, 'commit'> | 'any'

/** A message that is in no transaction has no `stage`: it has committed at once. */
export function isVisible(visible: Visibility | undefined, stage: Stage | undefined): boolean {
  return stage === undefined ? visible !== 'abort' : visible === 'any' || stage === (visible ?? 'commit')
}
