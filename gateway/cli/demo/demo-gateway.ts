import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { ListenError } from '../../endpoint/endpoint.ts'
import { loadConfig } from '../config/load-config.ts'
import { RunningGateway } from '../running-gateway.ts'
import { stderrLogger } from '../stderr-logger.ts'
import { site } from './care-home.ts'

/** Starts one of the home's gateways from files in `folder`, on a free port if `port` cannot be had. */
export async function startDemoGateway(folder: string, name: string, port: number): Promise<RunningGateway> {
  const file = join(folder, `${name}.yaml`)
  writeFileSync(join(folder, 'site.yaml'), stringify(site))
  writeFileSync(file, stringify({ name, data: name, site: 'site.yaml', mqtt: { listen: `mqtt://127.0.0.1:${port}` } }))
  try {
    return await RunningGateway.start(loadConfig(file).config, { ...stderrLogger(), info: () => {} })
  } catch (error) {
    if (error instanceof ListenError && port !== 0) return startDemoGateway(folder, name, 0)
    throw error
  }
}
