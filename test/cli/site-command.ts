import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { loadSite } from '../../gateway/config/load-site.ts'
import { program, temporaryFolder } from '../support/gateway-process.ts'

export function commandsOn({ folder, configFile }) {
  const site = (...args) =>
    spawnSync(process.execPath, [program, 'site', ...args, '--config', configFile], { cwd: folder, encoding: 'utf8' })
  return {
    export: (...flags) => site('export', ...flags),
    import(text, ...flags) {
      writeFileSync(join(folder, 'new.yaml'), text)
      return site('import', 'new.yaml', ...flags)
    },
  }
}

export function stoppedGateway() {
  const folder = temporaryFolder()
  const configFile = join(folder, 'waypost.yaml')
  writeFileSync(configFile, 'name: hall\ndata: data\n')
  return commandsOn({ folder, configFile })
}

export function read(text) {
  const file = join(temporaryFolder(), 'site.yaml')
  writeFileSync(file, text)
  return loadSite(file).site
}
