import { emitKeypressEvents, type Key } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import type { NearbyDevice } from '../../devices/pairing/nearby-devices.ts'
import { identityOf, nearbyLines } from './nearby-table.ts'
import { Cancelled } from './prompts.ts'

export const POLL_MS = 400
const MAX_ROWS = 10
const TITLE = ['Hold the device to any radio, or press its button.', 'Up and Down move, Enter chooses, q cancels.', '']
const WRAP_OFF = '\x1b[?7l'
const WRAP_ON = '\x1b[?7h'

/** Shows the live list until the user picks from it. Throws `Cancelled`. */
export async function chooseDevice(look: () => Promise<NearbyDevice[]>): Promise<NearbyDevice> {
  const { stdin, stderr } = process
  let devices = await look()
  /** Until the user moves, the mark stays on the top line. Then it stays with its device. */
  let marked: string | undefined
  let drawnLines = 0
  let outcome: NearbyDevice | Cancelled | undefined
  const answered = new AbortController()
  const shown = (): NearbyDevice[] => devices.slice(0, Math.max(1, Math.min(MAX_ROWS, (stderr.rows || 24) - 6)))
  const markedRow = (): number =>
    Math.max(
      0,
      shown().findIndex((device) => identityOf(device) === marked),
    )
  const paint = (lines: string[]): void => {
    const up = drawnLines > 0 ? `\x1b[${drawnLines}A` : ''
    stderr.write(`${up}\r\x1b[J${WRAP_OFF}${lines.map((line) => `${line}\n`).join('')}${WRAP_ON}`)
    drawnLines = lines.length
  }
  const draw = (): void => {
    const rows = nearbyLines(shown()).map((line, row) => `${row === markedRow() + 1 ? '>' : ' '} ${line}`)
    const lines = [...TITLE, ...(devices.length > 0 ? rows : ['  Nothing is heard yet.'])]
    paint(lines.map((line) => line.slice(0, stderr.columns || 80)))
  }
  const onKey = (_: string, { name, ctrl }: Key): void => {
    if (outcome) return
    const device = shown()[markedRow() + Number(name === 'down') - Number(name === 'up')]
    if (name === 'q' || name === 'escape' || (ctrl && (name === 'c' || name === 'd'))) outcome = new Cancelled()
    else if (name === 'return' || name === 'enter') outcome = device?.pairedAs === undefined ? device : undefined
    else if (device && (name === 'up' || name === 'down')) marked = identityOf(device)
    if (outcome) answered.abort()
    else draw()
  }

  emitKeypressEvents(stdin)
  stdin.setRawMode(true).on('keypress', onKey).resume()
  try {
    while (!outcome) {
      draw()
      await sleep(POLL_MS, undefined, { signal: answered.signal }).catch(() => {})
      if (!outcome) devices = await look()
    }
  } finally {
    paint([])
    stdin.off('keypress', onKey).setRawMode(false).pause()
  }
  if (outcome instanceof Cancelled) throw outcome
  return outcome
}
