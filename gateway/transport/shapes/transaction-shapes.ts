// What a child may say of a transaction. Which parts of it count is for the tables to judge.
import { z } from 'zod'
import { MAX_VOTERS, VOTES } from '../../transactions/ballots.ts'
import { MAX_AWAITED, MAX_ID_LENGTH, MAX_TIMEOUT_MS } from '../../transactions/commands.ts'
import { ABORT_CAUSES, MAX_CONSUMED, MAX_MESSAGES } from '../../transactions/transaction.ts'
import { frontier, origin, seq } from './entry-shapes.ts'
import { identity } from './session-shapes.ts'

const object = z.strictObject

const ref = z.string().regex(/^[0-9a-f]{24}$/)
const words = z.string().max(2048)
const flag = z.literal(true).optional()
const clientIds = z.array(words).max(MAX_AWAITED).optional()
const digests = z.array(seq).max(2 * MAX_MESSAGES)
const counted = z.array(ref).max(MAX_VOTERS)
const state = z.enum(['committed', 'aborted'])

function work<Value extends z.ZodType>(
  value: Value,
): z.ZodObject<{ key: typeof ref; ageMs: z.ZodNumber; value: Value }> {
  return object({ key: ref, ageMs: z.number(), value })
}

export const transaction = work(
  object({
    terms: object({
      client: identity,
      id: z.string().max(MAX_ID_LENGTH),
      generation: seq,
      coordinator: origin,
      isPersistent: z.boolean(),
      digest: seq,
      isBegun: flag,
      isResent: flag,
      timeoutMs: seq.max(MAX_TIMEOUT_MS),
      awaitDelivery: clientIds,
      awaitReaction: clientIds,
      trigger: object({
        ref,
        coordinator: origin,
        if: state.optional(),
        isVital: z.boolean(),
        isTrusted: z.boolean(),
      }).optional(),
    }),
    staged: frontier,
    consumed: z.array(words).max(2 * MAX_CONSUMED),
    commit: object({
      afterMs: z.number(),
      count: seq.optional(),
      needsBegin: flag,
      digests,
    }).optional(),
    abort: object({ cause: z.enum(ABORT_CAUSES), reason: words.optional() }).optional(),
    isTold: flag,
    isReleased: flag,
    orphanedAt: origin.optional(),
    doubt: words.optional(),
    isPrepared: flag,
    outcome: object({
      state,
      reason: words.optional(),
      included: frontier,
      packets: object({ first: digests, resent: digests }).optional(),
      counted,
    }).optional(),
    isFinished: flag,
  }),
)

export const ballot = work(
  object({
    coordinator: origin,
    parties: z.array(origin).max(MAX_VOTERS),
    votes: z.array(object({ ref, clientId: words, isTrusted: z.boolean(), state: z.enum(VOTES) })).max(MAX_VOTERS),
    receipts: z.array(words).max(MAX_VOTERS),
    result: object({ state: z.enum(['committed', 'aborted', 'unknown']), counted }).optional(),
  }),
)
