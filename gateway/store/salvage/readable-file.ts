import { Buffer } from 'node:buffer'
import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs'

/** A file in which whatever is missing or unreadable reads as zeros. */
export class ReadableFile {
  readonly size: number
  private readonly descriptor: number | undefined

  constructor(path: string) {
    this.descriptor = existsSync(path) ? openSync(path, 'r') : undefined
    this.size = this.descriptor === undefined ? 0 : fstatSync(this.descriptor).size
  }

  static head(path: string, length: number): Buffer {
    const file = new ReadableFile(path)
    try {
      return file.read(0, Math.min(length, file.size))
    } finally {
      file.close()
    }
  }

  read(position: number, length: number): Buffer {
    const bytes = Buffer.alloc(length)
    try {
      if (this.descriptor !== undefined) readSync(this.descriptor, bytes, 0, length, position)
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EIO') throw error
    }
    return bytes
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
  }
}
