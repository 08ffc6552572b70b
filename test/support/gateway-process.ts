import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { stringify } from 'yaml'
import { withFreePort } from './ports.ts'

export const program = resolve('dist/waypost.js')

export function temporaryFolder(atEnd = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'waypost-test-'))
  atEnd(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** Waits for an expectation to hold. The time limit is only there so that a failure ends. */
export function eventually(check, timeout = 20_000) {
  return vi.waitFor(check, { timeout, interval: 10 })
}

/**
 * The built program, on a free loopback port and in a folder of its own. It is killed when the test ends.
 * `config` is merged into waypost.yaml, `site` is site.yaml, and `wrapper` is a command to run node under.
 */
export async function startGateway({
  config = {},
  site,
  atEnd = onTestFinished,
  folder = temporaryFolder(atEnd),
  env = {},
  wrapper = [],
} = {}) {
  const configFile = join(folder, 'waypost.yaml')
  let child: ReturnType<typeof spawn>
  let closed: Promise<unknown[]>

  const gateway = {
    folder,
    configFile,
    data: join(folder, 'data'),
    log: '',
    urls: [],
    url: '',
    port: 0,
    aedesPort: 0,
    pid: 0,

    /** Starts it again, on the same folder and ports. */
    async start(changes = {}) {
      Object.assign(config, changes)
      const wanted = gateway.urls.length > 0 ? gateway.urls : [config.mqtt?.listen ?? 'mqtt://127.0.0.1:0'].flat()
      const listen = await Promise.all(wanted.map(withFreePort))
      const settings = { name: 'hall', data: 'data', console: false, ...config, mqtt: { ...config.mqtt, listen } }
      writeFileSync(configFile, stringify(site ? { ...settings, site: 'site.yaml' } : settings))
      const [command, ...args] = [...wrapper, process.execPath, program, 'run', '--config', configFile]
      child = spawn(command, args, { stdio: ['ignore', 'ignore', 'pipe'], env: { ...process.env, ...env } })
      closed = once(child, 'close')
      gateway.pid = child.pid
      const listening = await new Promise((resolve, reject) => {
        let log = ''
        child.stderr.on('data', (chunk) => {
          log += chunk
          gateway.log += chunk
          const urls = /is listening on (.*)\n/.exec(log)?.[1]
          if (urls) resolve(urls.split(', '))
        })
        closed.then(([code]) => reject(new Error(`The gateway exited with ${code}:\n${log}`)))
      })
      gateway.urls = listening
      gateway.aedesPort = Number([...gateway.log.matchAll(/aedes serves .*?:(\d+)[,\n]/g)].at(-1)?.[1] ?? 0)
      gateway.url = listening[0]
      gateway.port = Number(gateway.url.split(':').at(-1))
    },

    /** Resolves with the exit code. */
    async stop(signal = 'SIGTERM') {
      child.kill(signal)
      return (await closed)[0]
    },

    kill: () => gateway.stop('SIGKILL'),
    signal: (name) => child.kill(name),

    /** `VmRSS` now, or `VmHWM` for the peak. */
    memoryMb(field = 'VmRSS') {
      return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) / 1024
    },
  }

  if (site) writeFileSync(join(folder, 'site.yaml'), typeof site === 'string' ? site : stringify(site))
  atEnd(() => child && gateway.kill())
  await gateway.start()
  return gateway
}
