import { createInterface, type Interface } from 'node:readline'
import { Writable } from 'node:stream'

export class Cancelled extends Error {
  constructor() {
    super('cancelled. Nothing was changed.')
  }
}

/** Questions on the terminal. Ctrl-C and Ctrl-D make them throw `Cancelled`. */
export class Prompts {
  readonly #terminal: Interface
  readonly #lines: AsyncIterator<string>
  #choices: readonly string[] = []
  #hidden = false
  #closed = false

  constructor() {
    const output = new Writable({
      write: (chunk, _, done): void => {
        if (!this.#hidden) process.stderr.write(chunk)
        done()
      },
    })
    this.#terminal = createInterface({
      input: process.stdin,
      output: Object.assign(output, { columns: process.stderr.columns || 80 }),
      terminal: true,
      // The Up key would show a key that was typed before.
      historySize: 0,
      completer: (typed: string) => [this.#choices.filter((choice) => choice.startsWith(typed)), typed],
    })
    this.#terminal.once('close', () => {
      this.#closed = true
    })
    this.#lines = this.#terminal[Symbol.asyncIterator]()
  }

  /** Tab completes from `choices`. */
  ask(question: string, choices: readonly string[] = []): Promise<string> {
    this.#choices = choices
    return this.#read(question, false)
  }

  /** Nothing is shown from here until the next `ask`, so that a key pasted twice stays hidden too. */
  askHidden(question: string): Promise<string> {
    this.#choices = []
    process.stderr.write(question)
    return this.#read('', true)
  }

  close(): void {
    this.#terminal.close()
  }

  async #read(question: string, hidden: boolean): Promise<string> {
    if (this.#closed) throw new Cancelled()
    this.#hidden = hidden
    this.#terminal.setPrompt(question)
    this.#terminal.prompt()
    const { done, value } = await this.#lines.next()
    if (done || hidden) process.stderr.write('\n')
    if (done) throw new Cancelled()
    return value.trim()
  }
}
