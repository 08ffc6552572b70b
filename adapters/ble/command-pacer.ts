import type { Cancel, Clock } from '../../gateway/base/clock.ts'
import type { NobleHci } from './noble-hci.ts'

const COMMAND = 0x01
const EVENT = 0x04
/** Where Command Complete and Command Status say how many more commands the controller has room for. */
const ROOM_AT: Record<number, number> = { 14: 3, 15: 4 }
/** An answer may be lost on the line. No caller asks more often than this then, which bounds the queue. */
const ANSWER_TIMEOUT_MS = 2000

/**
 * Sends one command at a time. noble sends up to eight at once and leaves the pacing to Linux, but a controller on a
 * serial port may drop those that it has no room for (Core specification, volume 4, part E, section 4.4).
 */
export function paceCommands(hci: NobleHci, clock: Clock): Cancel {
  const socket = hci._socket
  const write = socket.write.bind(socket)
  const parse = hci.onSocketData.bind(hci)
  const waiting: Buffer[] = []
  let cancelWait: Cancel | undefined
  let stopped = false

  function sendNext(): void {
    cancelWait?.()
    const command = stopped ? undefined : waiting.shift()
    cancelWait = command && clock.after(ANSWER_TIMEOUT_MS, sendNext)
    if (command) write(command)
  }

  socket.write = (packet) => {
    if (packet[0] !== COMMAND) return write(packet)
    waiting.push(packet)
    if (!cancelWait) sendNext()
  }
  hci.onSocketData = (packet) => {
    const roomAt = packet[0] === EVENT ? ROOM_AT[packet[1] as number] : undefined
    if (roomAt !== undefined && packet[roomAt]) sendNext()
    parse(packet)
  }
  return () => {
    stopped = true
    cancelWait?.()
  }
}
