import { Buffer } from 'node:buffer'
import { closeSync, constants, fdatasyncSync, fsyncSync, openSync, readSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { checksum } from './checksum.ts'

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
  private readonly descriptor: number

  constructor(folder: string) {
    this.descriptor = openSync(join(folder, 'origin'), constants.O_RDWR | constants.O_CREAT, 0o600)
    const directory = openSync(folder, 'r')
    fsyncSync(directory)
    closeSync(directory)
  }

  read(): Reservation | undefined {
    // The first is written first, so it is the newer if they differ.
    return this.readSlot(0) ?? this.readSlot(1)
  }

  write(reservation: Reservation): void {
    const json = JSON.stringify(reservation)
    const bytes = Buffer.from(`${`${checksum(Buffer.from(json))} ${json}`.padEnd(SLOT_BYTES - 1)}\n`)
    for (const slot of [0, 1]) {
      writeSync(this.descriptor, bytes, 0, SLOT_BYTES, slot * SLOT_BYTES)
      fdatasyncSync(this.descriptor)
    }
  }

  close(): void {
    closeSync(this.descriptor)
  }

  private readSlot(slot: number): Reservation | undefined {
    const bytes = Buffer.alloc(SLOT_BYTES)
    readSync(this.descriptor, bytes, 0, SLOT_BYTES, slot * SLOT_BYTES)
    const [, sum, json = ''] = /^(\d+) (\{.*\})/.exec(bytes.toString()) ?? []
    return Number(sum) === checksum(Buffer.from(json)) ? JSON.parse(json) : undefined
  }
}
