/** A configuration file cannot be used. The message has one line for each problem. */
export class ConfigError extends Error {
  override name = 'ConfigError'

  constructor(problems: string | readonly string[]) {
    super([problems].flat().join('\n'))
  }
}
