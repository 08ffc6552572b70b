/** The gateway's diagnostic output. Each message is one line that an installer can act on. */
export interface Logger {
  debug(message: string): void
  info(message: string): void
  warn(message: string): void
  error(message: string): void
}
