import { randomBytes } from 'node:crypto'
import {
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  type StreamConfig,
  type StreamInfo,
} from '@nats-io/jetstream'
import { type KV, Kvm } from '@nats-io/kv'
import { BACKBONE, originOf } from '../../log/origin.ts'
import { type Layout, layoutIn, nameOf, subjectsOf } from './layout.ts'
import { digest, RETAINED_PREFIX } from './subjects.ts'

export const STREAM = 'WAYPOST'
export const RETAINED_STREAM = 'WAYPOST_RETAINED'
const BUCKET = 'waypost-sessions'
const NAME_IN_USE = 10058
const OVER_MAX_MSG_SIZE = 10054
const OUTDATED: number[] = [JetStreamApiCodes.StreamWrongLastSequence, JetStreamApiCodes.StreamWrongLastSequenceUnknown]
const SIDE_BYTES = 256e6
const OWNER_RECORD_LIFE_MS = 30 * 86_400_000
const DUPLICATE_WINDOW_MS = 120_000

interface StreamLimits {
  replicas: number
  ageMs: number
  sizeBytes: number
}

/** Whether the bucket has a record of 0.1.0, whose keys alone have one token. */
export async function hasFormerRecords(manager: JetStreamManager): Promise<boolean> {
  return (await manager.streams.getMessage(`KV_${BUCKET}`, { last_by_subj: `$KV.${BUCKET}.*` })) !== null
}

/** Makes what is missing. What exists is left as it is, so an operator's changes hold. */
export async function ensureResources(
  manager: JetStreamManager,
  { replicas, ageMs, sizeBytes }: StreamLimits,
): Promise<{ origin: string; layout: Layout; bucket: KV }> {
  const { config } = await ensureStream(manager, {
    name: STREAM,
    subjects: subjectsOf({ id: randomBytes(8).toString('hex'), stage: 'routed', slots: [] }),
    num_replicas: replicas,
    max_age: ageMs * 1e6,
    max_bytes: sizeBytes,
    duplicate_window: Math.min(ageMs, DUPLICATE_WINDOW_MS) * 1e6,
  })
  const layout = layoutIn(config.subjects)
  if (!layout) throw new Error(`the stream ${STREAM} has no subject waypost.routed.…, so a gateway did not make it`)
  await ensureStream(manager, {
    name: RETAINED_STREAM,
    subjects: [`${RETAINED_PREFIX}.>`],
    num_replicas: replicas,
    max_msgs_per_subject: 1,
    max_bytes: SIDE_BYTES,
  })
  // A direct read may be answered by a replica that lags.
  const settings = { replicas, history: 1, ttl: OWNER_RECORD_LIFE_MS, max_bytes: SIDE_BYTES, allow_direct: false }
  const buckets = new Kvm(manager.jetstream())
  await buckets.create(BUCKET, settings)
  const origin = originOf(BACKBONE, digest(nameOf(layout)))
  return { origin, layout, bucket: await buckets.open(BUCKET, { allow_direct: false }) }
}

/** The option changes nothing in the answer. It tells this question from that of 0.1.0, which is empty. */
export function streamInfo({ streams }: JetStreamManager, name: string): Promise<StreamInfo> {
  return streams.info(name, { deleted_details: false })
}

/** A compare-and-set has lost. */
export function isOutdated(error: unknown): boolean {
  return error instanceof JetStreamApiError && OUTDATED.includes(error.code)
}

export function isMissingStream(error: unknown): boolean {
  return error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound
}

/** An operator may have given a stream a `max_msg_size`. */
export function isTooLarge(error: unknown): boolean {
  return error instanceof JetStreamApiError && error.code === OVER_MAX_MSG_SIZE
}

async function ensureStream(
  manager: JetStreamManager,
  config: Partial<StreamConfig> & { name: string },
): Promise<StreamInfo> {
  try {
    return await streamInfo(manager, config.name)
  } catch (error) {
    if (!isMissingStream(error)) throw error
  }
  await manager.streams.add(config).catch((error: Error) => {
    // Another site was quicker.
    if (error instanceof JetStreamApiError && error.code === NAME_IN_USE) return
    const limits = `replicas: ${config.num_replicas}, size: ${Math.round((config.max_bytes ?? 0) / 1e6)}MB`
    throw new Error(`the stream ${config.name} (${limits}) cannot be made: ${error.message}`)
  })
  return streamInfo(manager, config.name)
}
