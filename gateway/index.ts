import type { Logger } from './base/logger.ts'
import { loadConfig } from './config/load-config.ts'
import { RunningGateway } from './runtime/running-gateway.ts'
import { stderrLogger } from './runtime/stderr-logger.ts'

export { ConfigError } from './config/config-error.ts'
export type { Logger }

export interface GatewayOptions {
  /** The path of a waypost.yaml. Without it, the defaults of `waypost run` apply. */
  config?: string
  /** By default, lines on standard error. */
  logger?: Logger
}

export interface Gateway {
  readonly name: string
  /** Where MQTT clients connect. */
  readonly urls: readonly string[]
  /** Resolves once everything is on disk and the ports are free. */
  stop(): Promise<void>
}

/** Runs a gateway inside this process, as `waypost run` does. */
export async function startGateway({ config: file, logger = stderrLogger() }: GatewayOptions = {}): Promise<Gateway> {
  const { config, warnings } = loadConfig(file)
  for (const warning of warnings) logger.warn(warning)
  const running = await RunningGateway.start(config, logger)
  return { name: config.name, urls: running.urls, stop: () => running.stop() }
}
