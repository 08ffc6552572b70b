import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { temporaryFolder } from './gateway-process.ts'
import { PacketClient } from './packet-client.ts'

/** The `mqtt` settings for an aedes listener whose module is `setUp`, a function or the text of a file. */
export function withModule(setUp, atEnd = onTestFinished) {
  const module = join(temporaryFolder(atEnd), 'hooks.mjs')
  writeFileSync(module, typeof setUp === 'string' ? setUp : `export default ${setUp}`)
  return { mqtt: { aedes: { listen: 'mqtt://127.0.0.1:0', module } } }
}

export const aedesClient = ({ aedesPort }, hello = {}) => new PacketClient(aedesPort, 4).connect(hello)
