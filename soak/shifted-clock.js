// Loaded before a gateway. It shifts that process's date by the milliseconds in a file, which SIGUSR2 has it read again.
import { readFileSync } from 'node:fs'

const readShift = () => Number(readFileSync(process.env.SOAK_CLOCK_FILE, 'utf8'))
let shiftMs = readShift()
process.on('SIGUSR2', () => {
  shiftMs = readShift()
})

const machineNow = Date.now
Date.now = () => machineNow() + shiftMs
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], newTarget),
})
