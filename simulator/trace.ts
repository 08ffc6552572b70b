import type { LinkMessage } from '../gateway/overlay/links/messages.ts'
import { decodeMessage } from '../gateway/transport/message-codec.ts'
import type { Verdict } from './checker.ts'
import { runSeed } from './run-seed.ts'
import type { NewFolder } from './simulated-disk.ts'

const utf8 = new TextDecoder()

/** A seed's history, logs, link messages and violations, a line each, in order of time. */
export function trace(seed: number, backbone = false, newFolder?: NewFolder): Verdict & { lines: string[] } {
  const events: { atMs: number; text: string }[] = []
  const { site, ...verdict } = runSeed(
    seed,
    (tapped) => {
      tapped.tap = (message, from, to): undefined => {
        const { type, ...fields } = unwrapped(message)
        events.push({ atMs: tapped.timeline.nowMs, text: `    ${from}>${to} ${type} ${brief(fields)}` })
      }
      tapped.callTap = (gateway, name, what, isAnswer): void => {
        const ends = isAnswer ? `cluster>${gateway}` : `${gateway}>cluster`
        events.push({ atMs: tapped.timeline.nowMs, text: `    ${ends} ${name} ${brief({ what })}` })
      }
    },
    backbone,
    newFolder,
  )
  for (const { atMs, type, ...fields } of site.history) {
    const words = Object.entries(fields).map(([key, value]) => (typeof value === 'string' ? value : `${key}=${value}`))
    events.push({ atMs, text: `${type} ${words.join(' ')}` })
  }
  for (const { atMs, gateway, level, message } of site.logs) {
    events.push({ atMs, text: `  log ${gateway} ${level}: ${message}` })
  }
  for (const { atMs, kind, detail } of verdict.violations) events.push({ atMs, text: `VIOLATION ${kind}: ${detail}` })
  const lines = events.sort((a, b) => a.atMs - b.atMs).map(({ atMs, text }) => `${atMs.toFixed(1).padStart(8)} ${text}`)
  return { lines: [JSON.stringify(site.layout), ...lines], ...verdict }
}

/** A relayed message that fits in one frame is shown as itself, on each leg, with its circuit. */
function unwrapped(message: LinkMessage): LinkMessage & { circuit?: string } {
  if (message.type !== 'circuit' || message.frame.type !== 'data') return message
  try {
    return { ...decodeMessage(message.frame.bytes, 0), circuit: message.id }
  } catch {
    return { ...message, frame: { ...message.frame, bytes: new Uint8Array() } }
  }
}

/** JSON without its quotes, with entries and filters cut down to what names them. */
function brief(fields: object): string {
  const shorten = (_key: string, value: unknown): unknown => {
    if (typeof value === 'number') return Math.round(value)
    if (typeof value !== 'object' || value === null) return value
    if ('seq' in value && 'origin' in value && 'payload' in value && value.payload instanceof Uint8Array) {
      return `${value.origin}#${value.seq}=${/"n":\d+/.exec(utf8.decode(value.payload))?.[0].replace('"n":', 'n') ?? ''}`
    }
    return Array.isArray(value) && value.length === 0 ? undefined : value
  }
  return JSON.stringify(fields, shorten).replaceAll('"', '').slice(1, -1)
}
