import { z } from 'zod'
import type { Control } from '../control/control.ts'
import type { BadgeCalls } from './badge-calls.ts'

export function handleBadgeRequests(control: Control, badges: BadgeCalls): void {
  const device = z.object({ device: z.string() })
  control.handle('ring', device.extend({ forMs: z.number().optional() }), (args) =>
    badges.ring(args.device, args.forMs),
  )
  control.handle('battery', device, (args) => badges.readBattery(args.device))
}
