import { defaultFilterLimits, type FilterLimits } from '../filters/subscription-filter.ts'

export interface Limits extends FilterLimits {
  packetSize: number
  /** For each session. */
  subscriptions: number
  sessions: number
  /** How long a client may stay away before its session ends, whatever expiry it has asked for. */
  absenceMs: number
  connections: number
  retainedSize: number
  /** MQTT 5 clients that name a longer keep-alive are asked to use this one. */
  keepAliveMs: number
}

export const defaultLimits: Readonly<Limits> = {
  ...defaultFilterLimits,
  packetSize: 2_000_000,
  subscriptions: 10_000,
  sessions: 20_000,
  absenceMs: 365 * 86_400_000,
  connections: 10_000,
  retainedSize: 64_000_000,
  keepAliveMs: 60_000,
}

export function describeLimit(limits: Limits, name: keyof Limits): string {
  return `the limit ${name} is ${limits[name]}`
}
