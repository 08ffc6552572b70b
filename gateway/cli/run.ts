import type { Logger } from '../base/logger.ts'
import { type Config, loadConfig } from '../config/load-config.ts'
import { RunningGateway } from '../runtime/running-gateway.ts'
import { stderrLogger } from '../runtime/stderr-logger.ts'
import { reportReady } from '../runtime/systemd.ts'
import { tuneMemory } from '../runtime/tune-memory.ts'
import { stopSignal } from './stop-signal.ts'

/** How long a plugin has to finish its own work once the gateway has stopped. */
const PLUGIN_GRACE_MS = 1000

export async function run(options: { config?: string }): Promise<void> {
  const logger = stderrLogger()
  const stopped = stopSignal()
  const { config, warnings } = loadConfig(options.config)
  for (const warning of warnings) logger.warn(warning)
  tuneMemory(config.limits.memory)
  try {
    await serve(config, logger, stopped)
  } finally {
    // A plugin's timers and sockets would keep the process alive.
    if (config.mqtt.aedes?.module) setTimeout(() => process.exit(), PLUGIN_GRACE_MS).unref()
  }
}

async function serve(config: Config, logger: Logger, stopped: ReturnType<typeof stopSignal>): Promise<void> {
  const starting = RunningGateway.start(config, logger)
  // A failed start is reported below.
  process.on('SIGHUP', () => starting.then((gateway) => gateway.reload()).catch(() => {}))
  const gateway = await starting
  reportReady(logger)
  const cause = await Promise.race([stopped, gateway.failed])
  if (typeof cause === 'string') logger.info(`Stopping on ${cause}.`)
  await gateway.stop()
  if (cause instanceof Error) throw cause
}
