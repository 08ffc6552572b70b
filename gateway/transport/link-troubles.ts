import type { Logger } from '../log/logger.ts'

const MAX_SUBJECTS = 1000
const MAX_LINES_EACH = 8

/** Logs each trouble with a gateway or an address once, however often it is met again, until a link works. */
export class LinkTroubles {
  /** Oldest first. */
  private readonly said = new Map<string, Set<string>>()

  constructor(private readonly logger: Logger) {}

  report(subject: string, line: string, level: 'info' | 'warn' = 'warn'): void {
    const lines = this.said.get(subject) ?? new Set()
    if (lines.has(line) || lines.size >= MAX_LINES_EACH) return
    this.said.set(subject, lines.add(line))
    if (this.said.size > MAX_SUBJECTS) this.said.delete(this.said.keys().next().value as string)
    this.logger[level](line)
  }

  clear(subject: string): void {
    this.said.delete(subject)
  }
}
