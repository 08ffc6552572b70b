import type { Logger } from '../base/logger.ts'

/** The priorities that journald reads from the start of a line. */
const priorities = { debug: 7, info: 6, warn: 4, error: 3 }

/** One line for each message, whatever users' text is in it. `WAYPOST_LOG=debug` shows more. */
export function stderrLogger(): Logger {
  const writer = (level: keyof Logger) => (message: string) => {
    const text = message.replace(/\p{Cc}/gu, (character) => JSON.stringify(character).slice(1, -1))
    const lead =
      process.env.JOURNAL_STREAM && process.env.INVOCATION_ID
        ? `<${priorities[level]}>`
        : `${new Date().toISOString()} ${level} `
    process.stderr.write(`${lead}${text}\n`)
  }
  const debug = process.env.WAYPOST_LOG === 'debug' ? writer('debug') : (): void => {}
  return { debug, info: writer('info'), warn: writer('warn'), error: writer('error') }
}
