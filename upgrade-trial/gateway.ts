import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { stringify } from 'yaml'

/** A gateway's folder and ports, which outlast a change of its program. */
export class Gateway {
  private child: ChildProcess | undefined
  private readonly folder: string
  private readonly configFile: string

  constructor(
    readonly name: string,
    readonly port: number,
    public program: string,
    trialFolder: string,
  ) {
    this.folder = join(trialFolder, name)
    this.configFile = join(this.folder, 'waypost.yaml')
    process.on('exit', () => this.child?.kill('SIGKILL'))
  }

  configure(overlay: object, site: object): void {
    mkdirSync(this.folder)
    const mqtt = { listen: `mqtt://127.0.0.1:${this.port}` }
    const config = { name: this.name, data: 'data', site: 'site.yaml', console: false, adapters: { ble: false } }
    writeFileSync(this.configFile, stringify({ ...config, mqtt, overlay }))
    writeFileSync(join(this.folder, 'site.yaml'), stringify(site))
  }

  start(): Promise<void> {
    const args = [this.program, 'run', '--config', this.configFile]
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] })
    this.child = child
    const logFile = join(this.folder, 'log')
    return new Promise((listening, fail) => {
      child.stderr.on('data', (text: Buffer) => {
        appendFileSync(logFile, text)
        if (text.includes(' is listening on ')) listening()
      })
      child.on('close', (code) => fail(new Error(`${this.name} ended with ${code}. See ${logFile}`)))
    })
  }

  async stop(): Promise<void> {
    if (this.child?.kill('SIGTERM')) await once(this.child, 'close')
  }

  /** Runs `waypost …` on this gateway, and gives what it printed. */
  async command(args: string[], input = ''): Promise<string> {
    const running = promisify(execFile)(process.execPath, [this.program, ...args, '--config', this.configFile])
    running.child.stdin?.end(input)
    return (await running).stdout.trim()
  }

  async linkedPeers(): Promise<string[]> {
    return JSON.parse(await this.command(['status', '--json'])).health.peers
  }
}
