import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, statfsSync } from 'node:fs'
import { join } from 'node:path'
import { SystemClock } from '../../runtime/system-clock.ts'

const COMMAND_TIMEOUT_MS = 5000

/** What the checks ask of the operating system. */
export class Machine {
  /** `root` holds sys/, proc/ and etc/. */
  constructor(private readonly root = '/') {}

  /** Empty if it cannot be read. */
  read(path: string): string {
    try {
      return readFileSync(join(this.root, path), 'utf8').trim()
    } catch {
      return ''
    }
  }

  list(path: string): string[] {
    try {
      return readdirSync(join(this.root, path)).sort()
    } catch {
      return []
    }
  }

  /** The name of a user or group, or failing that its number. */
  nameOf(table: 'passwd' | 'group', id = -1): string {
    return new RegExp(`^([^:\\n]+):[^:\\n]*:${id}:`, 'm').exec(this.read(`etc/${table}`))?.[1] ?? String(id)
  }

  get user(): string {
    return this.nameOf('passwd', process.geteuid?.())
  }

  wallMs(): number {
    return Date.now()
  }

  freeBytes(folder: string): number {
    const { bavail, bsize } = statfsSync(folder)
    return bavail * bsize
  }

  /** Undefined where systemd is not there to ask. */
  clockIsSynchronised(): Promise<boolean | undefined> {
    const args = ['show', '--property=NTPSynchronized', '--value']
    return new Promise((resolve) =>
      execFile('timedatectl', args, { timeout: COMMAND_TIMEOUT_MS }, (error, answer) =>
        resolve(error ? undefined : answer.trim() === 'yes'),
      ),
    )
  }

  /** The radios that BlueZ manages. Throws with the reason if it cannot be asked. */
  async bluezRadios(): Promise<string[]> {
    const { SystemBus } = await import('../../../adapters/ble/system-bus.ts')
    const bus = new SystemBus(new SystemClock(() => performance.now()))
    try {
      // Asked first, because any call to BlueZ would start it.
      await bus.ask('GetNameOwner', 'org.bluez')
      return await bus.answer(bus.bluetooth.adapters())
    } finally {
      bus.close()
    }
  }
}
