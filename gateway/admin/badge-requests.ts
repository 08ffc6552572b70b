import { z } from 'zod'
import type { BadgeCalls } from '../services/badges/badge-calls.ts'
import type { Control } from './control/control.ts'

export function handleBadgeRequests(control: Control, badges: BadgeCalls): void {
  const device = z.object({ device: z.string() })
  control.handle('ring', device.extend({ forMs: z.number().optional() }), (args) =>
    badges.ring(args.device, args.forMs),
  )
  control.handle('battery', device, (args) => badges.readBattery(args.device))
}
