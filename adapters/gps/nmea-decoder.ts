import type { Fix } from './fix.ts'
import { FixAssembler } from './fix-assembler.ts'
import { MalformedSentence } from './nmea-fields.ts'
import { NmeaFramer, type Sentence } from './nmea-framer.ts'
import { formatOf, type Report, type SentenceFormat } from './nmea-sentences.ts'

export interface NmeaEvents {
  onFix(fix: Fix): void
  onMalformed(cause: string, line: number): void
}

/** A receiver's output in, in pieces of any size; one fix for each moment out. */
export class NmeaDecoder {
  readonly #events: NmeaEvents
  readonly #framer: NmeaFramer
  readonly #assembler: FixAssembler
  #sendsChecksums = false
  #soundSentences = 0

  constructor(events: NmeaEvents) {
    this.#events = events
    this.#assembler = new FixAssembler(events.onFix)
    this.#framer = new NmeaFramer({
      onSentence: (sentence) => this.#take(sentence),
      onMalformed: (cause) => events.onMalformed(cause, this.#framer.line),
    })
  }

  /** Counts up while there is a receiver at the other end, with or without a fix. */
  get soundSentences(): number {
    return this.#soundSentences
  }

  push(chunk: string): void {
    this.#framer.push(chunk)
  }

  /** Call when the receiver pauses: it has said all it will about this moment. */
  finishMoment(): void {
    this.#assembler.finishMoment()
  }

  end(): void {
    this.#framer.end()
    this.finishMoment()
  }

  #take(sentence: Sentence): void {
    this.#sendsChecksums ||= sentence.hasChecksum
    const format = formatOf(sentence.address)
    const report = format && this.#read(sentence, format)
    if (sentence.hasChecksum || report) this.#soundSentences += 1
    if (!report) return
    if (report.error) this.#assembler.setError(report.error)
    else if (format.clockOnly) this.#assembler.setDate(report)
    else this.#assembler.add(sentence.address, report)
  }

  #read({ address, fields, hasChecksum }: Sentence, format: SentenceFormat): Report | undefined {
    try {
      // Old receivers send no checksums at all. From any other, such a sentence has lost its end.
      if (this.#sendsChecksums && !hasChecksum) throw new MalformedSentence('it is cut short before its checksum')
      if (fields.length < format.minFields) {
        throw new MalformedSentence(`it has ${fields.length} fields and needs ${format.minFields}`)
      }
      return format.read(fields.map((field) => field.trim()))
    } catch (error) {
      if (!(error instanceof MalformedSentence)) throw error
      this.#events.onMalformed(`${address}: ${error.message}`, this.#framer.line)
      return undefined
    }
  }
}
