import { chmodSync, chownSync, existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { defaultConfigFile } from '../../config/load-config.ts'
import { syncFolder } from '../../store/sync-folder.ts'

/** The waypost.yaml that a command is to write. */
export function configPathOf(options: { config?: string | undefined }): string {
  return resolve(options.config ?? defaultConfigFile() ?? 'waypost.yaml')
}

/** A private file that is written beside its place, so that it can be checked, and appears whole or not at all. */
export class DraftFile {
  readonly path: string

  constructor(
    private readonly target: string,
    text: string,
  ) {
    const folder = dirname(target)
    this.path = `${target}.${process.pid}.draft`
    try {
      mkdirSync(folder, { recursive: true })
      writeFileSync(this.path, text, { mode: 0o600, flag: 'wx', flush: true })
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException
      throw new Error(`cannot write ${target} (${code}). Name another file with --config, or use another account.`)
    }
    const { uid, gid } = statSync(folder)
    if (process.getuid?.() !== 0 || uid + gid === 0) return
    // The service's account has the folder, and must be able to read what root writes there.
    chownSync(this.path, uid, gid)
    if (uid === 0) chmodSync(this.path, 0o640)
  }

  /** Gives the new name of the file that was there, if there was one. */
  install(): string | undefined {
    let aside: string | undefined
    if (existsSync(this.target)) {
      let number = 1
      while (existsSync(`${this.target}.before-${number}`)) number++
      aside = `${this.target}.before-${number}`
      renameSync(this.target, aside)
    }
    renameSync(this.path, this.target)
    syncFolder(dirname(this.target))
    return aside
  }

  discard(): void {
    rmSync(this.path, { force: true })
  }
}
