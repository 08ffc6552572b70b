import type { Registry } from '../../site/registry/registry.ts'
import { UNNAMED } from '../locator/floor-grid.ts'
import { siteModelOf } from '../locator/site-model.ts'
import type { Calibrations } from './calibrations.ts'
import { findRadioDoubts, type RadioDoubt } from './radio-doubts.ts'

const MAX_ROOMS_NAMED = 10

/** Something that the installer can do for the locator, in words for `waypost doctor` and the console. */
export interface LocatingAdvice {
  kind: RadioDoubt['kind'] | 'no-radio'
  /** A `note` may be just as the installer meant it. */
  level: 'warning' | 'note'
  /** The radios that it is about. */
  receivers: string[]
  message: string
  fix: string
}

/** Warnings come first. */
export function locatingAdvice(registry: Registry, calibrations: Calibrations): LocatingAdvice[] {
  const all = [
    ...findRadioDoubts(registry, calibrations).map((doubt) => adviceOn(doubt, registry)),
    ...noRadio(registry),
  ]
  return [...all.filter(({ level }) => level === 'warning'), ...all.filter(({ level }) => level === 'note')]
}

function adviceOn(doubt: RadioDoubt, registry: Registry): LocatingAdvice {
  const { kind, receiver } = doubt
  const roomOf = (name: string): string => `"${registry.places.label(registry.get('receivers', name)?.place ?? '')}"`
  const radio = `The radio "${receiver}" in ${roomOf(receiver)}`
  const warning = { kind, level: 'warning' as const, receivers: [receiver] }
  switch (doubt.kind) {
    case 'loud':
    case 'deaf': {
      const isLoud = doubt.kind === 'loud'
      const offset = Math.round((registry.get('receivers', receiver)?.offset ?? 0) + (isLoud ? -doubt.db : doubt.db))
      const harm = isLoud ? 'Badges next door may be put in its room.' : 'Badges in its room may be put next door.'
      const effect = doubt.isCorrected ? 'Waypost allows for that.' : harm
      const check = isLoud
        ? 'If it has a larger antenna than the others, or is of another make,'
        : 'Check its antenna, and move it out of any cupboard and away from metal. If it must stay as it is,'
      return {
        ...warning,
        message: `${radio} hears about ${doubt.db} dB ${isLoud ? 'louder' : 'fainter'} than those round it. ${effect}`,
        fix: `${check} set its signal offset to ${offset}.`,
      }
    }
    case 'misplaced': {
      const rooms = [...new Set(doubt.heardWith.map(roomOf))].join(' and ')
      return {
        ...warning,
        message: `The radio "${receiver}" is listed in ${roomOf(receiver)}, but seems to be near ${rooms}.`,
        fix: 'See where it really is: it may have been swapped with another. Then correct its place, and its spot on the plan.',
      }
    }
    case 'alike':
      return {
        ...warning,
        receivers: [receiver, doubt.other],
        message: `${roomOf(receiver)} and ${roomOf(doubt.other)} cannot be told apart: the radios "${receiver}" and "${doubt.other}" hear a badge about equally well.`,
        fix: 'Check that each radio is in its own room, and move them further apart, away from the wall between.',
      }
    case 'unvisited':
      return {
        ...warning,
        level: 'note',
        message: `${radio} has not yet been the nearest to a badge for long.`,
        fix: 'If people with badges do stay there, check that the radio is in that room, with its antenna on and clear of metal.',
      }
  }
}

function noRadio(registry: Registry): LocatingAdvice[] {
  const { places } = registry
  const site = siteModelOf(registry)
  const known = new Set([...registry.all('receivers').keys()].flatMap((name) => site.receiver(name)?.place ?? []))
  if (known.size === 0) return []
  for (const { place } of registry.all('survey').values()) known.add(place)
  const isOutlined = (room: string): boolean => (site.gridOf(room)?.ownerFor(room) ?? UNNAMED) !== UNNAMED
  const rooms = places.names().filter((name) => {
    const { circle, polygon } = places.definition(name)
    const isIndoors = places.kind(name) === 'room' && !circle && !polygon && places.children(name).length === 0
    return isIndoors && !known.has(name) && !isOutlined(name)
  })
  if (rooms.length === 0) return []
  const named = rooms.slice(0, MAX_ROOMS_NAMED).map((room) => `"${places.label(room)}"`)
  const more = rooms.length > named.length ? ` and ${rooms.length - named.length} more` : ''
  return [
    {
      kind: 'no-radio',
      level: 'note',
      receivers: [],
      message: `There is no radio in ${named.join(', ')}${more}, so a badge there is put in a room nearby.`,
      fix: 'If that matters, add a radio there, or survey the room and those round it.',
    },
  ]
}
