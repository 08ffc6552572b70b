import type { Logger } from '../base/logger.ts'

const MAX_SUBJECTS = 1000
const MAX_LINES_EACH = 8
/** Longer than the pause between two dials. */
const CLASH_LASTS_MS = 30_000

/** Logs each trouble with a gateway or an address once, however often it is met again, until a link works. */
export class LinkTroubles {
  /** Oldest first. */
  private readonly said = new Map<string, Set<string>>()
  /** By host, oldest first. */
  private readonly clashes = new Map<string, { line: string; atMs: number }>()

  constructor(private readonly logger: Logger) {}

  /** The gateways that have lately been found to speak another version of the protocol. */
  versionProblems(): string[] {
    const sinceMs = performance.now() - CLASH_LASTS_MS
    return [...this.clashes.values()].flatMap(({ line, atMs }) => (atMs > sinceMs ? line : []))
  }

  noteVersionClash(host: string, reason: string): void {
    const line = `The gateway at ${host} cannot link: ${reason}.`
    this.clashes.delete(host)
    this.clashes.set(host, { line, atMs: performance.now() })
    if (this.clashes.size > MAX_SUBJECTS) this.clashes.delete(this.clashes.keys().next().value as string)
  }

  report(subject: string, line: string, level: 'info' | 'warn' = 'warn'): void {
    const lines = this.said.get(subject) ?? new Set()
    if (lines.has(line) || lines.size >= MAX_LINES_EACH) return
    this.said.set(subject, lines.add(line))
    if (this.said.size > MAX_SUBJECTS) this.said.delete(this.said.keys().next().value as string)
    this.logger[level](line)
  }

  clear(subject: string): void {
    this.said.delete(subject)
    this.clashes.delete(subject)
  }
}
