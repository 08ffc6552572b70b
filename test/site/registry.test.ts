import { expect, test } from 'vitest'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { manualClock } from '../support/manual-clock.ts'

const YEAR_MS = 365 * 86_400_000

function gateway(name = 'hall') {
  const clock = manualClock()
  const disk = new Map()
  const saved = []
  const save = (key, value) => {
    saved.push(key)
    if (value === undefined) disk.delete(key)
    else disk.set(key, JSON.stringify(value))
  }
  const start = () =>
    new Registry({ gateway: name, clock, save, stored: [...disk].map(([key, json]) => [key, JSON.parse(json)]) })
  return { clock, disk, saved, start }
}

const site = (parts) => ({ places: {}, receivers: {}, devices: {}, rules: {}, ...parts })

function exchange(a, b) {
  for (const record of [...a.records()]) b.merge(record)
  for (const record of [...b.records()]) a.merge(record)
}

test('records and removals survive a restart, whatever their names', () => {
  const { start } = gateway()
  const first = start()
  for (const name of ['__proto__', 'a/b', 'gone']) first.set('places', name, { label: name })
  first.remove('places', 'gone')

  const second = start()
  expect([...second.all('places').keys()]).toEqual(['__proto__', 'a/b'])
  expect(second.places.has('__proto__')).toBe(true)
  expect(second.get('places', 'gone')).toBeUndefined()
})

test('an unchanged file saves nothing, in whatever order it is written', () => {
  const { start, saved } = gateway()
  start().applySiteFile(site({ devices: { a: { address: '1', label: 'A' } }, archive: { ageMs: 1 } }))
  saved.length = 0
  start().applySiteFile(site({ devices: { a: { label: 'A', address: '1' } }, archive: { ageMs: 1 } }))
  expect(saved).toEqual([])
})

test("only the file's changes are applied; what a command did stays", () => {
  const { start } = gateway()
  const filed = { label: 'file' }
  const byCommand = { label: 'command' }
  const first = start()
  first.applySiteFile(
    site({ devices: { edited: filed, dropped: filed, relabelled: filed, unpaired: filed, adopted: filed } }),
  )
  for (const name of ['paired', 'relabelled', 'adopted', 'edited']) first.set('devices', name, byCommand)
  first.remove('devices', 'unpaired')

  const second = start()
  second.applySiteFile(
    site({ devices: { edited: { label: 'new' }, relabelled: filed, unpaired: filed, added: filed } }),
  )
  expect(Object.fromEntries(second.all('devices'))).toEqual({
    edited: { label: 'new' },
    added: filed,
    paired: byCommand,
    relabelled: byCommand,
    adopted: byCommand,
  })
})

test("a new gateway's file only adds what the site lacks, even if it meets the site later", () => {
  const old = gateway('hall').start()
  old.set('devices', 'badge', { label: 'site' })
  const file = site({ devices: { badge: { label: 'file' }, extra: { label: 'file' } } })
  const expected = { badge: { label: 'site' }, extra: { label: 'file' } }

  const joinedFirst = gateway('lounge').start()
  for (const record of old.records()) joinedFirst.merge(record)
  joinedFirst.applySiteFile(file)
  expect(Object.fromEntries(joinedFirst.all('devices'))).toEqual(expected)

  const later = gateway('stairs')
  later.clock.jumpWall(YEAR_MS)
  const joinedLater = later.start()
  joinedLater.applySiteFile(file)
  exchange(old, joinedLater)
  expect(Object.fromEntries(joinedLater.all('devices'))).toEqual(expected)
})

test.each([true, false])("a new gateway's file does not replace an older one's first (clock set: %s)", (isSet) => {
  const old = gateway('hall').start()
  old.applySiteFile(site({ places: { a: { label: 'old' } } }))
  const later = gateway('lounge')
  later.clock.jumpWall(isSet ? 1000 : -YEAR_MS)
  later.clock.isUncertain = () => !isSet
  const joined = later.start()
  joined.applySiteFile(site({ places: { a: { label: 'new' } } }))
  exchange(old, joined)
  for (const each of [old, joined]) expect(each.get('places', 'a')).toEqual({ label: 'old' })
})

test('listeners see the whole of a file at once', () => {
  const registry = gateway().start()
  const seen = []
  registry.onChange(({ name }) => seen.push([name, registry.places.has('b')]))
  registry.applySiteFile(site({ places: { a: {}, b: {} } }))
  expect(seen).toEqual([
    ['a', true],
    ['b', true],
  ])
})

test('a write beats the record it replaces, though that came from years ahead and a restart lies between', () => {
  const [hall, lounge] = [gateway('hall'), gateway('lounge')]
  lounge.clock.jumpWall(20 * YEAR_MS)
  const ahead = lounge.start()
  ahead.set('devices', 'badge', { label: 'old' })
  ahead.set('devices', 'lost', { label: 'old' })
  exchange(hall.start(), ahead)

  hall.clock.jumpWall(-50 * YEAR_MS)
  const behind = hall.start()
  behind.set('devices', 'badge', { label: 'new' })
  behind.remove('devices', 'lost')
  exchange(ahead, behind)
  for (const registry of [ahead, behind]) expect([...registry.all('devices')]).toEqual([['badge', { label: 'new' }]])
})

test('writes at the same instant settle the same way everywhere', () => {
  const [a, b] = [gateway('a').start(), gateway('b').start()]
  a.set('devices', 'badge', { label: 'a' })
  b.set('devices', 'badge', { label: 'b' })
  exchange(a, b)
  expect([a, b].map((registry) => registry.get('devices', 'badge').label)).toEqual(['b', 'b'])
})
