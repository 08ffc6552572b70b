import { z } from 'zod'
import type { Location } from '../../places/location.ts'
import type { Rule } from '../rule-schema.ts'
import type { Region } from './region-monitor.ts'

/** What a child needs to watch for one of its parent's rules. It names neither the rule nor the objects of a `near`. */
export interface Assignment extends Pick<Rule, 'distance' | 'compare'> {
  id: string
}

/** Without a `region`, every object is to be reported. */
export type FromParent = { assignments: Assignment[] } | { id: string; region?: Region }

/** It comes with the object's latest message, unless that is lost. */
const fromChild = z.object({ id: z.string(), object: z.string().max(1024), serial: z.int() })

export type FromChild = z.output<typeof fromChild>

export function readFromChild(json: string): FromChild | undefined {
  try {
    return fromChild.parse(JSON.parse(json))
  } catch {
    return undefined
  }
}

/** A van's own plan moves with it, so outside the van only the coordinates on the globe count, if there are any. */
export function onGlobe<Value>(value: Value): Value {
  const { lat, lon } = Object(value) as Location
  return lat === undefined ? value : ({ lat, lon } as Value)
}
