import { Buffer } from 'node:buffer'
import { payloadFields } from '../../filters/conditions/payload-fields.ts'
import type { Message } from '../../filters/message.ts'
import { unescapeLevel } from '../../filters/topic.ts'
import type { Extras } from '../../log/entry.ts'
import { type Frontier, joined, seqAt } from '../../log/frontier.ts'
import { covers, type Moment, mayBeSuccessors, precedes } from './bounds.ts'
import { digestOf, filterOfShape, type PhraseDigest } from './digests.ts'
import type { ErasureTerms } from './erasure.ts'

const DEVICE_TOPIC = /^waypost\/(?:reading|latest|button|device|location|track)\/([^/]+)$/
const PRESS_PREFIX = 'waypost/button/'
const DISCOVERY_TOPIC = /^homeassistant\/[^/]+\/waypost_([^/]+)\/[^/]+\/config$/
const RULE_TOPIC = /^waypost\/(?:event|state)\/[^/]+/
const STATE_TOPIC = /^waypost\/state\/[^/]+\/([^/]+)$/
const CLIENT_RULE_TOPIC = /^\$me\/[^/]+\/rules\//
const JSON_STRING = /"(?:[^"\\]|\\.)*"/g
const RULE_FIELD = Buffer.from('"rule":')
const WORD_CHARACTER = /[\p{L}\p{N}]/u
const LETTER = /\p{L}/u
const OPENING_BRACE = 0x7b
const MAX_DIGESTS = 4096
const MAX_CACHED_LENGTH = 256
const MAX_TEXT_BYTES = 64 << 10
const MAX_DEPTH = 16
const NONE: readonly ErasureTerms[] = []

/** What `ErasedData` is made from. Plain data, so that it can go to another thread. */
export interface ErasureScope {
  erasures: ErasureTerms[]
  /** Those of other sites, as far as they are known yet. */
  outsideOrigins: string[]
  /** Those that were replaced, removed or lost, perhaps before they could move their marks past their last word on a device. */
  goneOrigins: string[]
}

/** An entry of the log, or a record of the archive. */
export interface Recorded extends Omit<Message, 'extras'> {
  readonly origin: string
  readonly seq: number
  readonly timeUncertain?: boolean
  readonly extras?: (Pick<Extras, 'timeUncertain'> & Message['extras']) | undefined
}

/** A message as an event or a rule's state quotes it. Without `origin` and `seq`, only its time places it. */
export interface Quotation {
  origin?: unknown
  seq?: unknown
  topic?: unknown
  publisher?: unknown
  time?: unknown
  payload?: unknown
  fields?: unknown
}

/**
 * What becomes of a quotation. `own` is beyond doubt the erased device's. `doubtful` goes too, but may be somebody
 * else's, so it ends no call. `relabelled` is a press that may be the next wearer's, and loses only its label.
 */
export type Verdict = 'other' | 'relabelled' | 'doubtful' | 'own'

/** Tells what belongs to an erased device, by digests alone. */
export class ErasedData {
  private readonly byDevice = new Map<string, ErasureTerms[]>()
  private readonly byPhrase = new Map<string, ErasureTerms[]>()
  private readonly byTopic = new Map<string, ErasureTerms[]>()
  private readonly phraseLengths = new Set<number>()
  private readonly shapes = new Set<string>()
  private readonly rules = new Set<string>()
  private readonly isOutside: (origin: string) => boolean
  private readonly gone: ReadonlySet<string>
  private readonly digests = new Map<string, string>()
  /** No entry that is past both of these, and has a true time, is erased. */
  private readonly last: { seqs: Frontier; timeMs: number } = { seqs: {}, timeMs: Number.NEGATIVE_INFINITY }

  /** `isOutside` also knows the origins that appear later. */
  constructor(
    readonly scope: ErasureScope,
    isOutside?: (origin: string) => boolean,
  ) {
    const index = (map: Map<string, ErasureTerms[]>, digest: string, terms: ErasureTerms): unknown =>
      map.set(digest, [...(map.get(digest) ?? []), terms])
    const outside = new Set(scope.outsideOrigins)
    this.isOutside = isOutside ?? ((origin): boolean => outside.has(origin))
    this.gone = new Set(scope.goneOrigins)
    for (const terms of scope.erasures) {
      index(this.byDevice, terms.device, terms)
      for (const { digest, length } of terms.phrases) {
        index(this.byPhrase, digest, terms)
        this.phraseLengths.add(length)
      }
      for (const { digest, shape } of terms.topics) {
        index(this.byTopic, digest, terms)
        this.shapes.add(shape)
      }
      for (const rule of terms.rules) this.rules.add(rule)
      this.last.seqs = [terms.through, terms.ends, terms.echoEnds].reduce(joined, this.last.seqs)
      this.last.timeMs = Math.max(this.last.timeMs, terms.timeMs)
    }
  }

  /** Whether it may not stay as it is. */
  has(entry: Recorded): boolean {
    const erasures = this.erasing(entry)
    if (erasures.length === 0) return false
    return !this.isSuccessors(entry, erasures) || hasLabel(payloadFields(entry.payload))
  }

  /** The payload that stays of an entry that it `has`: a press that may be the next wearer's, without the label. */
  remainsOf(entry: Recorded): Uint8Array | undefined {
    if (!this.isSuccessors(entry, this.erasing(entry))) return undefined
    return Buffer.from(JSON.stringify(relabelled(payloadFields(entry.payload))))
  }

  /** The entry, or what stays of it. */
  without<Each extends Recorded>(entry: Each): Each | undefined {
    if (!this.has(entry)) return entry
    const payload = this.remainsOf(entry)
    return payload && { ...entry, payload }
  }

  /** The erasures that a child's entry is about and is dated before. `childOf` names the child that it came through. */
  predated(entry: Recorded, childOf: (origin: string) => string): readonly ErasureTerms[] {
    const { origin, time } = entry
    if (time > this.last.timeMs || !this.isOutside(origin)) return NONE
    return [...this.naming(entry), ...this.mentioning(entry)].filter(
      ({ children = [], timeMs }) => time <= timeMs && children.includes(childOf(origin)),
    )
  }

  /** The erasures of the device that the gateway's own topic or event is about, whenever that was made. */
  naming({ topic, payload }: Pick<Message, 'topic' | 'payload'>): readonly ErasureTerms[] {
    const device = deviceOf(topic)
    if (device !== undefined) return this.ofDevice(device)
    const key = STATE_TOPIC.exec(topic)?.[1]
    if (key !== undefined) return this.ofKey(unescapeLevel(key))
    const event = eventIn(payload)
    return event ? this.ofEvent(event, 0) : NONE
  }

  /** For an input in a rule's state, or in an alert or a webhook's event. */
  judge(quotation: Quotation): Verdict {
    const { topic, payload = quotation.fields } = quotation
    const erasures = this.ofQuotation(quotation, 0).filter((terms) => this.coversQuotation(terms, quotation))
    if (erasures.length === 0) return 'other'
    const moment = this.momentOf(quotation)
    // An event does not say which site its own inputs came from.
    if (moment && !isEvent(payload) && erasures.some((terms) => precedes(moment, terms))) return 'own'
    if (!moment || !isPress(topic) || !erasures.every((terms) => mayBeSuccessors(terms, moment))) return 'doubtful'
    return hasLabel(payload) ? 'relabelled' : 'other'
  }

  /** Whether a rule's key is the device's name or label, given the inputs that go with it. */
  hasKey(key: unknown, inputs: readonly Quotation[]): boolean {
    const isName = typeof key === 'string' && this.ofDevice(deviceOf(key) ?? key).length > 0
    return this.ofKey(key).some((terms) => {
      const isOwn = (input: Quotation): boolean => {
        const moment = this.momentOf(input)
        return this.coversQuotation(terms, input) && !(isName && moment && mayBeSuccessors(terms, moment))
      }
      return inputs.length === 0 ? !terms.isReused : inputs.every(isOwn)
    })
  }

  /** Whether it is the name of an erased device, and of none since. */
  hasName(name: string): boolean {
    return this.ofDevice(name).some(({ isReused }) => !isReused)
  }

  /** Whether the first levels of a topic give such a device away. */
  hasPrefix(prefix: string): boolean {
    const named = [...this.ofText(prefix.slice(prefix.indexOf('/') + 1)), ...this.ofRawTopic(prefix, 0)]
    return named.some(({ isReused }) => !isReused)
  }

  private erasing(entry: Recorded): readonly ErasureTerms[] {
    const { origin, seq, time } = entry
    const isGone = this.gone.has(origin)
    if (time > this.last.timeMs && seq > seqAt(this.last.seqs, origin) && !isUncertain(entry) && !isGone) return NONE
    // What a session is told by its own gateway has no origin.
    if (origin === '') return NONE
    const [naming, mentioning] = [this.naming(entry), this.mentioning(entry)]
    if (naming.length + mentioning.length === 0) return NONE
    const moment = this.momentOf(entry) as Moment
    const isCovered = (terms: ErasureTerms): boolean => covers(terms, moment) || this.isEcho(terms, entry)
    const isLastWord = ({ isReused }: ErasureTerms): boolean => isGone && !moment.isOutside && !isReused
    return [...naming.filter((terms) => isCovered(terms) || isLastWord(terms)), ...mentioning.filter(isCovered)]
  }

  private isSuccessors(entry: Recorded, erasures: readonly ErasureTerms[]): boolean {
    return isPress(entry.topic) && erasures.every((terms) => mayBeSuccessors(terms, this.momentOf(entry) as Moment))
  }

  /** Whether a rule of this site has made it of what a child sent late. */
  private isEcho(terms: ErasureTerms, { origin, seq, topic, publisher, payload }: Recorded): boolean {
    if (seq > seqAt(terms.echoEnds, origin) || deviceOf(topic) !== undefined) return false
    const event = eventIn(payload)
    if (event && quotedIn(event).length > 0) return this.quotesEarlier(terms, event, 0)
    if (!this.rules.has(this.digest(publisher))) return false
    const text = `${topic}\n${bufferOf(payload).toString('utf8', 0, MAX_TEXT_BYTES)}`
    return !terms.isReused || this.ofText(text, terms.device).includes(terms)
  }

  private quotesEarlier(terms: ErasureTerms, event: object, depth: number): boolean {
    return quotedIn(event).some((quoted) =>
      isEvent(quoted.payload)
        ? depth < MAX_DEPTH && this.quotesEarlier(terms, quoted.payload, depth + 1)
        : timeOf(quoted) <= terms.timeMs && this.ofQuotation(quoted, depth).includes(terms),
    )
  }

  private coversQuotation(terms: ErasureTerms, quotation: Quotation): boolean {
    const { origin, payload = quotation.fields } = quotation
    const moment = this.momentOf(quotation)
    if (moment) {
      const mayBeEcho = moment.seq <= seqAt(terms.echoEnds, moment.origin) && isEvent(payload)
      return covers(terms, moment) || (mayBeEcho && this.quotesEarlier(terms, payload, 0))
    }
    // With an origin and no `seq` it is a pair's, whose objects are all in this site.
    if (typeof origin === 'string' && !terms.isReused) return !this.isOutside(origin)
    return !isUncertain(quotation) && timeOf(quotation) <= terms.timeMs
  }

  private momentOf(message: Quotation): Moment | undefined {
    const { origin, seq } = message
    if (typeof origin !== 'string' || typeof seq !== 'number') return undefined
    return { origin, seq, time: timeOf(message), isUncertain: isUncertain(message), isOutside: this.isOutside(origin) }
  }

  private ofDevice(name: string): readonly ErasureTerms[] {
    return this.byDevice.get(this.digest(name)) ?? NONE
  }

  /** A device's own MQTT messages, and the free text of rules' actions and of active subscriptions. */
  private mentioning({ topic, publisher, time, payload }: Recorded): readonly ErasureTerms[] {
    if (deviceOf(topic) !== undefined) return NONE
    const text = (): string => (eventIn(payload) ? '' : bufferOf(payload).toString('utf8', 0, MAX_TEXT_BYTES))
    if (CLIENT_RULE_TOPIC.test(topic)) return this.ofOutput(text(), time)
    return [...this.ofRawTopic(topic, time), ...this.ofAction(topic, publisher, text)]
  }

  /** What a client's code has sent or emitted is any JSON. Its topic names only the client. */
  private ofOutput(json: string, timeMs: number): readonly ErasureTerms[] {
    const strings = (json.match(JSON_STRING) ?? []).map((quoted) => quoted.slice(1, -1))
    const ofTopic = (topic: string): readonly ErasureTerms[] => {
      const device = deviceOf(topic)
      return device === undefined ? this.ofRawTopic(topic, timeMs) : this.ofDevice(device)
    }
    return strings.flatMap((text) => [...this.ofText(text), ...ofTopic(text)])
  }

  private ofAction(topic: string, publisher: string, text: () => string): readonly ErasureTerms[] {
    if (!this.rules.has(this.digest(publisher))) return NONE
    return this.ofText(`${topic.replace(RULE_TOPIC, '')}\n${text()}`)
  }

  private ofEvent(event: object, depth: number): readonly ErasureTerms[] {
    const quoted = depth < MAX_DEPTH ? quotedIn(event) : []
    const { key } = event as { key?: unknown }
    return [...this.ofKey(key), ...quoted.flatMap((each) => this.ofQuotation(each, depth + 1))]
  }

  private ofQuotation(quotation: Quotation, depth: number): readonly ErasureTerms[] {
    const { topic, publisher, payload = quotation.fields } = quotation
    if (typeof topic !== 'string') return NONE
    const device = deviceOf(topic)
    if (device !== undefined) return this.ofDevice(device)
    const text = (): string => (isEvent(payload) ? '' : (JSON.stringify(payload) ?? ''))
    return [
      ...(isEvent(payload) ? this.ofEvent(payload, depth) : NONE),
      ...this.ofRawTopic(topic, timeOf(quotation)),
      ...this.ofAction(topic, String(publisher), text),
    ]
  }

  private ofKey(key: unknown): readonly ErasureTerms[] {
    if (Array.isArray(key)) return key.flatMap((each) => (typeof each === 'string' ? this.ofDevice(each) : NONE))
    if (typeof key !== 'string') return NONE
    const [device, digest] = [deviceOf(key), this.digest(key)]
    if (device !== undefined) return this.ofDevice(device)
    const isOwn = ({ otherPhrases }: ErasureTerms): boolean => !otherPhrases.some((other) => other.digest === digest)
    return this.byPhrase.get(digest)?.filter(isOwn) ?? NONE
  }

  private ofRawTopic(topic: string, timeMs: number): readonly ErasureTerms[] {
    if (this.shapes.size === 0 || topic[0] === '$' || topic.startsWith('waypost/')) return NONE
    const digestAs = (shape: string): string | undefined => {
      const filter = filterOfShape(shape, topic)
      return filter === undefined ? undefined : this.digest(filter)
    }
    return [...this.shapes].flatMap((shape) => {
      const digest = digestAs(shape)
      const isOwn = ({ topics, otherTopics }: ErasureTerms): boolean =>
        topics.some((own) => own.digest === digest && timeMs <= (own.untilMs ?? timeMs)) &&
        !otherTopics.some((other) => digestAs(other.shape) === other.digest)
      return this.byTopic.get(digest ?? '')?.filter(isOwn) ?? NONE
    })
  }

  /** A name or label counts as whole words, and not inside another's. A bare number could be anything. */
  private ofText(text: string, exceptDigest?: string): readonly ErasureTerms[] {
    const isEdge = (at: number): boolean =>
      !WORD_CHARACTER.test(text[at - 1] ?? '') || !WORD_CHARACTER.test(text[at] ?? '')
    const found: ErasureTerms[] = []
    for (let start = 0; start < text.length; start++) {
      for (const length of isEdge(start) ? this.phraseLengths : []) {
        const end = start + length
        const words = end <= text.length && isEdge(end) ? text.slice(start, end) : ''
        const isAround = (other: PhraseDigest): boolean => {
          for (let at = Math.max(0, end - other.length); at <= start; at++)
            if (this.digest(text.slice(at, at + other.length)) === other.digest) return true
          return false
        }
        for (const terms of (LETTER.test(words) && this.byPhrase.get(this.digest(words))) || NONE)
          if (this.digest(words) !== exceptDigest && !terms.otherPhrases.some(isAround)) found.push(terms)
      }
    }
    return found
  }

  private digest(text: string): string {
    const known = this.digests.get(text)
    if (known !== undefined) return known
    const digest = digestOf(text)
    if (this.digests.size >= MAX_DIGESTS) this.digests.clear()
    if (text.length <= MAX_CACHED_LENGTH) this.digests.set(text, digest)
    return digest
  }
}

/** For the gateway's topics about one device. Home Assistant's have the name's odd characters as `_<hex>_`. */
function deviceOf(topic: string): string | undefined {
  const level = DEVICE_TOPIC.exec(topic)?.[1]
  if (level !== undefined) return unescapeLevel(level)
  return DISCOVERY_TOPIC.exec(topic)?.[1]?.replace(/_([0-9a-f]{1,5})_/g, (_, hex) =>
    String.fromCodePoint(Number.parseInt(hex, 16)),
  )
}

function bufferOf({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length)
}

/** A rule's event or state, or an alert, on whatever topic. */
function eventIn(payload: Uint8Array): object | undefined {
  if (payload[0] !== OPENING_BRACE || !bufferOf(payload).includes(RULE_FIELD)) return undefined
  try {
    const value: unknown = JSON.parse(bufferOf(payload).toString())
    return isEvent(value) ? value : undefined
  } catch {
    return undefined
  }
}

function isEvent(value: unknown): value is object {
  return typeof value === 'object' && value !== null && 'rule' in value && 'key' in value && 'id' in value
}

function timeOf({ time }: Quotation): number {
  return typeof time === 'number' ? time : Date.parse(String(time))
}

function quotedIn({ events }: { events?: unknown }): Quotation[] {
  return Array.isArray(events) ? events.map(Object) : []
}

/** An entry says so in its envelope, and a quotation in its payload. */
function isUncertain(message: Quotation & Partial<Pick<Recorded, 'timeUncertain' | 'extras'>>): boolean {
  const { timeUncertain, extras, payload = message.fields } = message
  return (timeUncertain ?? extras?.timeUncertain ?? (payload as typeof extras)?.timeUncertain) === true
}

export function isPress(topic: unknown): boolean {
  return String(topic).startsWith(PRESS_PREFIX)
}

function hasLabel(press: unknown): boolean {
  const { label, device } = Object(press)
  return label !== device
}

/** As the press of a device that has no label. */
export function relabelled(press: unknown): Record<string, unknown> {
  return { ...Object(press), label: Object(press).device }
}
