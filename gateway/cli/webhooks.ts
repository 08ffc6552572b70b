import { StandingSubscription } from '../endpoint/standing-subscription.ts'
import { ownField, payloadFields } from '../filters/payload-fields.ts'
import type { Entry } from '../log/entry.ts'
import { webhookId, webhooksOf, webhookTopic } from '../rules/webhook-calls.ts'
import type { Core } from './core.ts'

const PREFIX = 'webhook/'
const TIMEOUT_MS = 10_000
const FIRST_RETRY_MS = 1000
const LONGEST_RETRY_MS = 300_000
const GIVE_UP_MS = 86_400_000
/** So that one call that the receiver keeps refusing does not hold up the next. */
const CALLS_AT_ONCE = 16

/** Makes the calls that this gateway's rules have logged, each URL's apart, until the receiver takes them. */
export class Webhooks {
  private readonly byUrl = new Map<string, StandingSubscription>()
  private readonly stopping = new AbortController()
  private readonly failing = new Map<string, string>()

  constructor(private readonly core: Core) {
    core.rules.onReview = (): void => this.review()
    core.health.include(() => (this.failing.size > 0 ? { webhookProblems: [...this.failing.values()] } : {}))
    this.review()
  }

  stop(): void {
    this.stopping.abort()
  }

  private review(): void {
    const { core, byUrl } = this
    const urls = new Set(core.rules.list().flatMap(({ rule }) => webhooksOf(rule)))
    for (const known of [byUrl, this.failing]) for (const url of known.keys()) if (!urls.has(url)) known.delete(url)
    for (const url of [...urls].filter((each) => !byUrl.has(each))) {
      const subscription = new StandingSubscription(core, `${PREFIX}${core.name}/${webhookId(url)}`, [
        webhookTopic(core.name, url),
      ])
      byUrl.set(url, subscription)
      subscription.attach({
        window: CALLS_AT_ONCE,
        writable: () => true,
        take: (_, entry, done) => {
          void this.call(url, entry, FIRST_RETRY_MS, done)
          return true
        },
      })
    }
    StandingSubscription.endOthers(core, PREFIX, [...byUrl.values()])
  }

  private async call(url: string, entry: Entry, retryMs: number, done: () => void): Promise<void> {
    const { clock, warnings, logger } = this.core
    const problem = await post(url, entry, this.stopping.signal).catch((error: Error) => error.message)
    const isWanted = this.byUrl.has(url)
    if (this.stopping.signal.aborted) return
    if (problem === undefined || !isWanted) {
      this.failing.delete(url)
      done()
      return
    }
    const what = `The webhook at ${new URL(url).host} failed: ${problem}`
    this.failing.set(url, what)
    if (clock.monotonicMs() - entry.enteredMs > GIVE_UP_MS) {
      logger.error(`${what}. The call is a day old, and is given up.`)
      done()
      return
    }
    warnings.warn(`webhook ${url}`, `${what}. It will be tried again.`)
    clock.after(retryMs, () => this.call(url, entry, Math.min(2 * retryMs, LONGEST_RETRY_MS), done))
  }
}

/** Gives the cause if it fails. */
async function post(written: string, { payload }: Entry, stopping: AbortSignal): Promise<string | undefined> {
  const url = new URL(written)
  const { request } = await (url.protocol === 'https:' ? import('node:https') : import('node:http'))
  const headers = {
    'content-type': 'application/json',
    'idempotency-key': String(ownField(payloadFields(payload), 'id')),
  }
  return new Promise((resolve) => {
    const call = request(url, { method: 'POST', headers, signal: stopping, agent: false }, (response) => {
      const { statusCode = 0 } = response
      resolve(statusCode >= 200 && statusCode < 300 ? undefined : `it answered ${statusCode}`)
      response.destroy()
    })
    const timer = setTimeout(() => call.destroy(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS)
    call.on('close', () => clearTimeout(timer))
    call
      .on('error', (error: NodeJS.ErrnoException) => resolve(error.message || error.code || 'it cannot be reached'))
      .end(payload)
  })
}
