import { expect, test } from 'vitest'
import { begin, commit, got, outcomes, party, put, simulated, watcher } from './parties.ts'

test('an erasure takes what is staged of the device from every disk, and the rest commits after a restart', () => {
  const site = simulated({ mesh: ['hall', 'yard'] })
  const stagedAt = (name) =>
    [...site.gateway(name).disk.open().stored.records]
      .filter(({ kind }) => kind === 'staged')
      .map((record) => JSON.stringify(record))
      .join()
  site.gateway('hall').core.registry.set('devices', 'pendant-7', { topic: 'job/old' })
  const [office, desk] = [party(site, 'office', 'hall'), watcher(site, 'yard')]
  put(begin(office, 't'), 't', 'old', 'other')
  site.run(500)
  site.gateway('yard').core.eraser.erase('pendant-7')
  site.run(3000).crash('hall').crash('yard')
  for (const name of ['hall', 'yard']) {
    expect(stagedAt(name)).toContain('job/other')
    expect(stagedAt(name)).not.toContain('job/old')
  }

  site.start('hall').start('yard').run(3000)
  desk.connect('yard')
  commit(office.connect('hall'), 't', 2)
  site.run(3000)
  expect(outcomes(office, 't')).toEqual(['committed'])
  expect(got(desk)).toEqual(['other'])
})
