import { Buffer } from 'node:buffer'
import { closeSync, constants, fdatasyncSync, openSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { checksum } from './checksum.ts'
import { ReadableFile } from './salvage/readable-file.ts'
import { syncFolder } from './sync-folder.ts'

const SLOT_BYTES = 4096
/** How many `seq`s one synced write reserves. A restart skips what is left of them. */
export const RESERVED_BLOCK = 2 ** 22

export interface Reservation {
  origin: string
  reserved: number
}

/**
 * The origin's id and reserved `seq`, outside the database so that they outlive a lost WAL. There are two copies,
 * overwritten in place one after the other: a torn write spoils one at most, and a full disk does not matter.
 */
export class OriginFile {
  private readonly path: string
  private folderSynced = false

  constructor(private readonly folder: string) {
    this.path = join(folder, 'origin')
  }

  read(): Reservation | undefined {
    const bytes = ReadableFile.head(this.path, 2 * SLOT_BYTES)
    // The first is written first, so it is the newer if they differ.
    return parseSlot(bytes.subarray(0, SLOT_BYTES)) ?? parseSlot(bytes.subarray(SLOT_BYTES))
  }

  write(reservation: Reservation): void {
    const json = JSON.stringify(reservation)
    const bytes = Buffer.from(`${`${checksum(Buffer.from(json))} ${json}`.padEnd(SLOT_BYTES - 1)}\n`)
    const descriptor = openSync(this.path, constants.O_WRONLY | constants.O_CREAT, 0o600)
    try {
      for (const slot of [0, 1]) {
        const written = writeSync(descriptor, bytes, 0, SLOT_BYTES, slot * SLOT_BYTES)
        if (written < SLOT_BYTES) throw new Error('there is no room for the origin file')
        fdatasyncSync(descriptor)
      }
    } finally {
      closeSync(descriptor)
    }
    if (!this.folderSynced) syncFolder(this.folder)
    this.folderSynced = true
  }
}

function parseSlot(bytes: Buffer): Reservation | undefined {
  const [, sum, json = ''] = /^(\d+) (\{.*\})/.exec(bytes.toString()) ?? []
  return Number(sum) === checksum(Buffer.from(json)) ? JSON.parse(json) : undefined
}
