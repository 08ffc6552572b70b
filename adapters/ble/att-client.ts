import type { Clock } from '../../gateway/base/clock.ts'
import type { NobleHci } from './noble-hci.ts'
import type { Characteristic, Gatt } from './radio.ts'
import { Waits } from './waits.ts'

const ANSWER_TIMEOUT_MS = 3000
const MAX_CHARACTERISTIC_PAGES = 8
const ATT_CHANNEL = 4
const SIGNALLING_CHANNEL = 5

const ERROR = 0x01
const EXCHANGE_MTU = 0x02
const FIND_BY_TYPE_VALUE = 0x06
const READ_BY_TYPE = 0x08
const READ = 0x0a
const INDICATION = 0x1d
const WRITE_COMMAND = 0x52
const REQUESTS = [0x04, 0x06, 0x08, 0x0a, 0x0c, 0x0e, 0x10, 0x12, 0x16, 0x18, 0x20]
const UPDATE_PARAMETERS = 0x12

const NOT_SUPPORTED = 0x06
const NOT_FOUND = 0x0a
/** Insufficient authentication, authorisation or encryption. */
const NEEDS_BONDING = [0x05, 0x08, 0x0f]

const PRIMARY_SERVICE = 0x2800
const CHARACTERISTIC = 0x2803
/** Handle, properties, value handle and a 16-bit UUID. */
const DECLARATION_BYTES = 7
const DEFAULT_MTU = 23

const pdu = (opcode: number, ...words: number[]): Buffer =>
  Buffer.from([opcode, ...words.flatMap((word) => [word & 0xff, word >> 8])])

/** As much of the Attribute Protocol as finds, reads and writes a characteristic. noble's waits without limit. */
export class AttClient {
  connected = true
  readonly #hci: NobleHci
  readonly #handle: number
  readonly #waits: Waits

  constructor(hci: NobleHci, handle: number, clock: Clock) {
    this.#hci = hci
    this.#handle = handle
    this.#waits = new Waits(clock)
    hci.on('aclDataPkt', this.#answerDevice).on('disconnComplete', this.#noteEnd)
  }

  readonly find: Gatt = async (service, uuid) => {
    const findService = pdu(FIND_BY_TYPE_VALUE, 1, 0xffff, PRIMARY_SERVICE, service)
    const range = await this.#request(findService, 4)
    if (!range) return undefined
    const end = range.readUInt16LE(2)
    let start = range.readUInt16LE(0)
    for (let page = 0; page < MAX_CHARACTERISTIC_PAGES && start <= end; page++) {
      const list = await this.#request(pdu(READ_BY_TYPE, start, end, CHARACTERISTIC), 1 + DECLARATION_BYTES)
      if (!list) break
      const size = Math.max(list.readUInt8(0), DECLARATION_BYTES)
      for (let at = 1; at + size <= list.length; at += size) {
        start = list.readUInt16LE(at) + 1
        if (size > DECLARATION_BYTES || list.readUInt16LE(at + 5) !== uuid) continue
        return this.#characteristic(list.readUInt16LE(at + 3), findService)
      }
    }
    return undefined
  }

  end(): void {
    this.#hci.off('aclDataPkt', this.#answerDevice).off('disconnComplete', this.#noteEnd)
  }

  #characteristic(valueHandle: number, harmlessRequest: Buffer): Characteristic {
    return {
      read: async () => (await this.#request(pdu(READ, valueHandle), 0)) ?? new Uint8Array(),
      write: async (value) => {
        this.#send(ATT_CHANNEL, Buffer.concat([pdu(WRITE_COMMAND, valueHandle), value]))
        // A command has no answer, but the link keeps order: an answer to what follows shows that it arrived.
        await this.#request(harmlessRequest, 0)
      },
    }
  }

  /** Gives what follows the answer's opcode, or undefined if there is no such attribute. */
  async #request(request: Buffer, minBytes: number): Promise<Buffer | undefined> {
    const opcodes = [ERROR, request.readUInt8(0) + 1]
    const answer = await this.#waits.event(
      [this.#hci, 'aclDataPkt'],
      { limitMs: ANSWER_TIMEOUT_MS, late: 'it stopped answering', ask: () => this.#send(ATT_CHANNEL, request) },
      (handle: number, channel: number, data: Buffer) =>
        handle === this.#handle && channel === ATT_CHANNEL && opcodes.includes(data[0] ?? 0) ? data : undefined,
    )
    if (answer[0] !== ERROR) {
      if (answer.length <= minBytes) throw new Error('its answer is cut short')
      return answer.subarray(1)
    }
    const code = answer[4] ?? 0
    if (code === NOT_FOUND) return undefined
    if (NEEDS_BONDING.includes(code)) throw new Error('it allows that only to a phone or hub that it is bonded with')
    throw new Error(`it refused (ATT error 0x${code.toString(16)})`)
  }

  /** A device that asks something of us may wait for the answer before it gives its own. */
  readonly #answerDevice = (handle: number, channel: number, [opcode = 0, id = 0]: Buffer): void => {
    if (handle !== this.#handle) return
    if (channel === SIGNALLING_CHANNEL && opcode === UPDATE_PARAMETERS) {
      // Rejected: the link is over in seconds.
      this.#send(channel, Buffer.from([opcode + 1, id, 2, 0, 1, 0]))
    }
    if (channel !== ATT_CHANNEL) return
    if (opcode === EXCHANGE_MTU) this.#send(channel, pdu(opcode + 1, DEFAULT_MTU))
    if (opcode === INDICATION) this.#send(channel, pdu(opcode + 1))
    if (REQUESTS.includes(opcode)) this.#send(channel, Buffer.from([ERROR, opcode, 0, 0, NOT_SUPPORTED]))
  }

  readonly #noteEnd = (handle: number): void => {
    if (handle !== this.#handle) return
    this.connected = false
    this.#waits.end('it dropped the connection')
  }

  #send(channel: number, data: Buffer): void {
    this.#hci.writeAclDataPkt(this.#handle, channel, data).catch((error: Error) => this.#waits.end(error.message))
  }
}
