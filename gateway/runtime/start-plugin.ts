import type { Core } from '../broker/core.ts'
import { type Config, ConfigError } from '../config/load-config.ts'
import { ModuleError, Plugin } from '../endpoint/aedes/plugin.ts'

/** Throws `ConfigError` if the module cannot be used. */
export async function startPlugin({ mqtt }: Config, core: Core): Promise<Plugin> {
  const plugin = new Plugin(core)
  const file = mqtt.aedes?.module
  try {
    await plugin.start(file)
    return plugin
  } catch (error) {
    await plugin.close()
    throw error instanceof ModuleError ? new ConfigError(`mqtt.aedes.module: ${file} ${error.message}`) : error
  }
}
