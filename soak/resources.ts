import type { Run, Sample } from './recording.ts'

const ROWS = 10
/** The site is quiet for this long at the end, and gives memory back. */
const SETTLING_MS = 30_000

type Measure = 'residentBytes' | 'liveBytes'

/** The samples of each process that ran as this gateway. */
function livesOf({ samples }: Run, gateway: string): Sample[][] {
  const own = samples.filter((sample) => sample.gateway === gateway)
  return [...new Set(own.map(({ pid }) => pid))].map((pid) => own.filter((sample) => sample.pid === pid))
}

const mean = (values: readonly number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length

/** The least-squares slope over the second half of a life, by when the heap and the caches have had time to fill. */
export function growthMbPerMinute(life: readonly Sample[], measure: Measure): number {
  const late = life.slice(Math.floor(life.length / 2))
  const middleMs = mean(late.map(({ atMs }) => atMs))
  const covariance = mean(late.map((sample) => (sample.atMs - middleMs) * sample[measure]))
  return (covariance / mean(late.map(({ atMs }) => (atMs - middleMs) ** 2))) * (60_000 / 1e6)
}

/** A table of megabytes, with a column for each gateway. */
export function memoryTable(run: Run, heading: string, measure: Measure): string[][] {
  const { gateways, beganMs, endMs } = run
  const lives = gateways.map((gateway) => livesOf(run, gateway))
  const longest = lives
    .map((own) => own.toSorted((a, b) => b.length - a.length)[0] ?? [])
    .map((life) => life.filter(({ atMs }) => atMs < endMs - SETTLING_MS))
  const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0)
  const stepMs = (endMs - beganMs) / ROWS
  const overTime = Array.from({ length: ROWS }, (_, row) => {
    const untilMs = beganMs + (row + 1) * stepMs
    const cells = lives.map((own) => own.flat().findLast(({ atMs }) => atMs <= untilMs && atMs > untilMs - stepMs))
    const label = `at ${((untilMs - beganMs) / 60_000).toFixed(1)} min`
    return [label, ...cells.map((sample) => (sample ? megabytes(sample[measure]) : '-'))]
  })
  const peak = (own: Sample[][]): number => own.flat().reduce((most, each) => Math.max(most, each[measure]), 0)
  const minutes = (life: Sample[]): number => ((life.at(-1)?.atMs ?? 0) - (life[0]?.atMs ?? 0)) / 60_000
  return [
    [heading, ...gateways],
    ...overTime,
    ['peak', ...lives.map((own) => megabytes(peak(own)))],
    ['longest life, min', ...longest.map((life) => minutes(life).toFixed(1))],
    [
      'its growth, MB/min',
      ...longest.map((life) => (life.length < 4 ? '-' : growthMbPerMinute(life, measure).toFixed(2))),
    ],
  ]
}

/** How many cores the gateways kept busy, together. */
export function gatewayCores(run: Run): number {
  const usedMs = run.gateways.flatMap((gateway) =>
    livesOf(run, gateway).map((life, index) => (life.at(-1)?.cpuMs ?? 0) - (index === 0 ? (life[0]?.cpuMs ?? 0) : 0)),
  )
  return usedMs.reduce((sum, each) => sum + each, 0) / (run.endMs - run.beganMs)
}
