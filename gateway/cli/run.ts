import { setFlagsFromString } from 'node:v8'
import { loadConfig } from '../config/load-config.ts'
import { RunningGateway } from '../runtime/running-gateway.ts'
import { stderrLogger } from '../runtime/stderr-logger.ts'
import { reportReady } from '../runtime/systemd.ts'
import { stopSignal } from './stop-signal.ts'

export async function run(options: { config?: string }): Promise<void> {
  // Where memory is plentiful, V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=100')
  // V8 would make messages in the old space, where the dead ones keep their payloads alive until a full collection.
  setFlagsFromString('--no-allocation-site-pretenuring')
  const logger = stderrLogger()
  const stopped = stopSignal()
  const { config, warnings } = loadConfig(options.config)
  for (const warning of warnings) logger.warn(warning)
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
