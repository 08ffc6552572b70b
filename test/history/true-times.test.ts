import { expect, test } from 'vitest'
import { archivingSite, SHORT_HISTORY } from './archiving-site.ts'

const YEAR_MS = 365 * 86_400_000

/** The van, or the member of that name, has started with its clock years behind. */
async function unsetSite(layout) {
  const home = await archivingSite(layout)
  const van = home.site.gateway('van')
  const trueOffsetMs = van.wallOffsetMs
  van.wallOffsetMs -= 30 * YEAR_MS
  home.unset.add('van')
  const sent = []
  return Object.assign(home, {
    sent,
    async record(payload) {
      sent.push({ payload, timeMs: home.nowMs() })
      await home.publish('van', [payload], { everyMs: 2000 })
    },
    stepClock() {
      van.wallOffsetMs = trueOffsetMs
    },
    async setClock() {
      home.stepClock()
      home.unset.delete('van')
      await home.run(3000)
    },
  })
}

function expectTrue(found, sent) {
  expect(found.map(({ text, payload }) => text ?? payload)).toEqual(sent.map(({ payload }) => payload))
  for (const [index, { time, timeUncertain }] of found.entries()) {
    expect(Math.abs(new Date(time).getTime() - sent[index].timeMs)).toBeLessThan(50)
    expect(timeUncertain).toBeFalsy()
  }
}

const layouts = {
  'a member': { mesh: ['depot', 'van'] },
  'behind an uplink': { mesh: ['depot'], uplinks: { van: 'depot' } },
}

test.each(Object.keys(layouts))('what %s made gets its true time in every archive and log, for good', async (kind) => {
  const home = await unsetSite(layouts[kind])
  await home.record('one')
  home.site.jumpClock('van', YEAR_MS)
  await home.record('after a wrong setting')
  expect((await home.search('depot')).messages).toMatchObject([{ timeUncertain: true }, { timeUncertain: true }])
  home.stepClock()
  await home.record('set, and not yet known to be')
  await home.setClock()
  await home.record('certain')

  for (const restart of [false, true]) {
    if (restart) home.site.crash('van').crash('depot').start('van').start('depot')
    await home.run(5000)
    expectTrue(home.records('depot'), home.sent)
    for (const name of ['depot', 'van']) {
      const { messages, gaps } = await home.search(name, { fromMs: home.sent[0].timeMs - 100 })
      expectTrue(messages, home.sent)
      expect(gaps).toEqual([])
    }
    expect((await home.search('depot', { toMs: home.sent[0].timeMs - 100 })).texts).toEqual([])
  }
})

test('a member that was away corrects its records, and takes no second copy of them', async () => {
  const home = await unsetSite({ mesh: ['depot', 'shed', 'van'], settings: SHORT_HISTORY })
  await home.record('archived before the outage')
  home.site.crash('shed')
  await home.record('waiting for it')
  await home.setClock()
  home.site.wipe('van').start('shed').start('van')
  await home.run(10_000)
  for (const name of ['depot', 'shed', 'van']) expectTrue(home.records(name), home.sent)
})

test('$past gives the true time, and counts an age from it after a restart', async () => {
  const home = await unsetSite({ mesh: ['depot', 'van'] })
  await home.record('one')
  await home.setClock()
  home.site.crash('van').start('van').run(5000)
  for (const filter of ['$past/1h/door/#', `$past/5/$where/$time > ${home.sent[0].timeMs - 100}/door/#`]) {
    const reader = home.site.client(filter).connect('depot').subscribe(filter)
    home.site.run(2000)
    expect(reader.received, filter).toEqual(['one'])
  }
})

test('a restart before the clock is set loses nothing, but a boot leaves the earlier entries uncertain', async () => {
  const home = await unsetSite({ mesh: ['depot', 'van'] })
  await home.record('before the boot')
  home.site.crash('van').gateway('van').boots++
  home.site.run(7000).start('van').run(2000)
  await home.record('before the restart')
  home.site.crash('van').run(7000).start('van').run(2000)
  await home.record('since')
  await home.setClock()
  const [first, ...rest] = (await home.search('depot')).messages
  expect(first).toMatchObject({ payload: 'before the boot', timeUncertain: true })
  expectTrue(rest, home.sent.slice(1))
})
