import type { DeviceDefinition } from './device-definition.ts'
import { sameJson } from './registry/same-json.ts'

export const IDENTITIES = ['address', 'ibeacon', 'irk', 'topic'] as const
const HARDWARE: readonly string[] = [...IDENTITIES, 'key']

/** What stays when the thing itself is replaced. */
export function withoutHardware(device: DeviceDefinition): DeviceDefinition {
  return Object.fromEntries(Object.entries(device).filter(([setting]) => !HARDWARE.includes(setting)))
}

export function sameIdentity(a: DeviceDefinition, b: DeviceDefinition): boolean {
  return IDENTITIES.every((identity) => a[identity] === b[identity])
}

/** Applies an edit of site.yaml setting by setting, so that a new label does not bring back a badge that was replaced. */
export function withEdits(
  current: DeviceDefinition,
  before: DeviceDefinition,
  after: DeviceDefinition,
): DeviceDefinition {
  const isEdited = (setting: string): boolean =>
    !sameJson(Reflect.get(before, setting), Reflect.get(after, setting)) ||
    (HARDWARE.includes(setting) && !sameIdentity(before, after))
  return Object.fromEntries([
    ...Object.entries(current).filter(([setting]) => !isEdited(setting)),
    ...Object.entries(after).filter(([setting]) => isEdited(setting)),
  ])
}
