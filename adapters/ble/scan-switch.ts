import type { NobleHci } from './noble-hci.ts'
import type { Waits } from './waits.ts'

const ANSWER_TIMEOUT_MS = 2000
const COMMAND_DISALLOWED = 0x0c
/** Legacy and extended. */
const SET_SCAN_PARAMETERS = [0x200b, 0x2041]
const SET_SCAN_ENABLE = [0x200c, 0x2042]

/** Stops and starts the scan of a controller that is up, and finds out whether it is running. */
export class ScanSwitch {
  readonly #hci: NobleHci
  readonly #waits: Waits
  #disturbed = false
  #showsScan = true

  constructor(hci: NobleHci, waits: Waits, onDisturbed: () => void) {
    this.#hci = hci
    this.#waits = waits
    // noble does not pass on the status of every command.
    const process = hci.processCmdCompleteEvent.bind(hci)
    hci.processCmdCompleteEvent = (opcode, status, result) => {
      process(opcode, status, result)
      hci.emit('commandComplete', opcode, status)
    }
    // The kernel's socket shows the commands of other programs.
    hci.on('leScanEnableSetCmd', (enabled: boolean, filtersDuplicates: boolean) => {
      this.#disturbed = !enabled || filtersDuplicates
      if (this.#disturbed) onDisturbed()
    })
  }

  /** HCI has no such question, but a controller must refuse new scan parameters while it scans. */
  async isOn(): Promise<boolean> {
    const refused = (await this.#setParameters()) === COMMAND_DISALLOWED
    return !this.#disturbed && (refused || !this.#showsScan)
  }

  /** A refusal means that it was off already. */
  async stop(): Promise<void> {
    await this.#enable(false)
  }

  async restart(): Promise<void> {
    await this.stop()
    await this.#setParameters()
    const status = await this.#enable(true)
    if (status !== 0) throw new Error(`the controller refuses to scan (HCI status 0x${status.toString(16)})`)
    this.#disturbed = false
    // One that takes parameters even now would otherwise seem to have stopped whenever it is asked.
    this.#showsScan = (await this.#setParameters()) === COMMAND_DISALLOWED
  }

  #enable(enabled: boolean): Promise<number> {
    return this.#command(SET_SCAN_ENABLE, () => this.#hci.setScanEnabled(enabled, false))
  }

  #setParameters(): Promise<number> {
    return this.#command(SET_SCAN_PARAMETERS, () => this.#hci.setScanParameters())
  }

  #command(opcodes: number[], ask: () => void): Promise<number> {
    return this.#waits.event(
      [this.#hci, 'commandComplete'],
      { limitMs: ANSWER_TIMEOUT_MS, late: 'the controller does not answer', ask },
      (opcode: number, status: number) => (opcodes.includes(opcode) ? status : undefined),
    )
  }
}
