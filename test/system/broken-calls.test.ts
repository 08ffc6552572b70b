import { afterEach, expect, test, vi } from 'vitest'
import { AlertDelivery } from '../../gateway/rules/alerts/alert-delivery.ts'
import { Checkpoints } from '../../gateway/rules/checkpoints/checkpoints.ts'
import { Tracker } from '../../gateway/tracking/tracker.ts'
import { MemoryFolder } from '../../simulator/memory-folder.ts'
import { runSeed } from '../../simulator/run-seed.ts'

const MAX_SEEDS = 1000

function wrap(prototype, name, replacement) {
  const original = prototype[name]
  vi.spyOn(prototype, name).mockImplementation(function (...args) {
    return replacement.call(this, (...changed) => original.apply(this, changed), ...args)
  })
}

const onOpening = (change) => () =>
  wrap(MemoryFolder.prototype, 'open', (open) => {
    const contents = open()
    return { ...contents, records: contents.records.flatMap(change) }
  })

const forgetAlerts = onOpening((record) => (record.kind === 'alert' ? [] : record))
const cutKeysAtNul = onOpening((record) => ({ ...record, key: record.key.split('\0')[0] }))

/** Its disk has the first that it was given, as from a time when it ran the rule. */
function keepStandbysInMemory() {
  wrap(Checkpoints.prototype, 'save', function (save, name, ...rest) {
    if (this.parts.mesh.owns(`rule ${name}`) || !this.saved.onDisk.has(name)) save(name, ...rest)
  })
}

function preferLastLocation() {
  wrap(Tracker.prototype, 'locatePress', function (locate, device, copies) {
    return this.lastLocation(device) ?? locate(device, copies)
  })
}

function tellOnlyAtTheStep() {
  wrap(AlertDelivery.prototype, 'update', function (update, session, id, isGreeting) {
    if (isGreeting && !this.table.find(id).value.ending) this.sent.get(session.connection).raised.add(id)
    update(session, id, isGreeting)
  })
}

afterEach(() => vi.restoreAllMocks())

test.each([
  ['a restart forgets the open alerts', forgetAlerts, 'G10 silent'],
  ["the store cuts a key at a NUL, and with it a client's rule", cutKeysAtNul, 'G10 forgotten'],
  ["a standby's checkpoint is in memory only", keepStandbysInMemory, 'G10 done twice'],
  ['a press is placed where its pendant last was', preferLastLocation, 'G10 wrong place'],
  ['an alert is not given to a handset that connects later', tellOnlyAtTheStep, 'G10 silent'],
])('the random runs find it if %s', { timeout: 600_000 }, (_, sabotage, kind) => {
  const isCaught = (seed) => runSeed(seed).violations.some((violation) => violation.kind === kind)
  sabotage()
  let seed = 1
  while (seed <= MAX_SEEDS && !isCaught(seed)) {
    seed++
    // The spies remember every call, and with it the whole of that run.
    vi.clearAllMocks()
  }
  expect(seed).toBeLessThanOrEqual(MAX_SEEDS)
  vi.restoreAllMocks()
  expect(isCaught(seed)).toBe(false)
})
