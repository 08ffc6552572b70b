/** The standard allows 82, but precise receivers go well past that. */
export const MAX_SENTENCE_CHARS = 512

const ADDRESS = /^[A-Z][A-Z0-9]{3,9}(?=[,*])/

export interface Sentence {
  /** Talker and type, such as `GNRMC`. */
  address: string
  fields: string[]
  hasChecksum: boolean
}

export interface FramerEvents {
  onSentence(sentence: Sentence): void
  onMalformed(cause: string): void
}

/** Finds the sentences in a receiver's output and checks their checksums. What lies between them is passed over. */
export class NmeaFramer {
  readonly #events: FramerEvents
  /** What has followed the last `$`, while a sentence is under way. */
  #text: string | undefined
  #line = 1

  constructor(events: FramerEvents) {
    this.#events = events
  }

  get line(): number {
    return this.#line
  }

  push(chunk: string): void {
    for (const char of chunk) {
      if (char === '$') {
        this.#abandon('is cut short by the next sentence')
        this.#text = ''
      } else if (char === '\r' || char === '\n') {
        this.#complete()
        if (char === '\n') this.#line += 1
      } else if (this.#text !== undefined) {
        this.#append(this.#text, char)
      }
    }
  }

  end(): void {
    this.#abandon('is cut short by the end of the input')
  }

  #append(text: string, char: string): void {
    if (char < ' ' || char > '~') {
      this.#abandon('is interrupted by binary data')
    } else if (text.length >= MAX_SENTENCE_CHARS) {
      this.#abandon(`is longer than ${MAX_SENTENCE_CHARS} characters`)
    } else {
      this.#text = text + char
      if (text.at(-2) === '*') this.#complete()
    }
  }

  #complete(): void {
    const [body = '', checksum] = this.#text?.split(/\*(.*)/) ?? []
    const expected = checksumOf(body)
    if (checksum !== undefined && checksum.toUpperCase() !== expected) {
      this.#abandon(`has checksum "${checksum}", but its contents give "${expected}"`)
      return
    }
    const address = this.#takeAddress()
    if (address) this.#events.onSentence({ address, fields: body.split(',').slice(1), hasChecksum: !!checksum })
  }

  #abandon(flaw: string): void {
    const address = this.#takeAddress()
    if (address) this.#events.onMalformed(`${address} ${flaw}`)
  }

  /** Ends the sentence. Without an address it was only a `$` that happened to be in binary data. */
  #takeAddress(): string | undefined {
    const address = this.#text?.match(ADDRESS)?.[0]
    this.#text = undefined
    return address
  }
}

function checksumOf(body: string): string {
  let sum = 0
  for (let at = 0; at < body.length; at++) sum ^= body.charCodeAt(at)
  return sum.toString(16).toUpperCase().padStart(2, '0')
}
