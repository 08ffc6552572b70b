import { mkdirSync } from 'node:fs'
import { readdir, rm, statfs, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { output } from './programs.ts'

const SIZE_BYTES = 1 << 30
/** For what the gateway writes between the measuring and the shrinking. */
const MARGIN_BYTES = 4 << 20

/** A tmpfs for one data folder. To fill it quickly, it is first shrunk to little more than it holds. */
export class Disk {
  private readonly ballast: string

  constructor(private readonly folder: string) {
    this.ballast = join(folder, 'ballast')
  }

  async mount(): Promise<void> {
    mkdirSync(this.folder, { recursive: true })
    await output(['mount', '-t', 'tmpfs', '-o', `size=${SIZE_BYTES},mode=700`, 'none', this.folder])
  }

  async fill(): Promise<void> {
    const { blocks, bfree, bsize } = await statfs(this.folder)
    const sizeBytes = (blocks - bfree) * bsize + MARGIN_BYTES
    await this.resize(sizeBytes)
    await writeFile(this.ballast, Buffer.alloc(sizeBytes)).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOSPC') throw error
    })
  }

  async free(): Promise<void> {
    await this.resize(SIZE_BYTES)
    await rm(this.ballast)
  }

  async erase(): Promise<void> {
    for (const name of await readdir(this.folder)) await rm(join(this.folder, name), { recursive: true })
  }

  private async resize(sizeBytes: number): Promise<void> {
    await output(['mount', '--options-mode=ignore', '-o', `remount,size=${sizeBytes}`, this.folder])
  }
}
