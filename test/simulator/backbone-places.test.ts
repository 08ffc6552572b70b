import { expect, test } from 'vitest'
import { chain, story } from './chain-of-sites.ts'

const LOUNGE = 'home.ground.lounge'

/** Gives each site its places. One that ends in `!` has a receiver. */
function sitesWith(places) {
  const sites = chain()
  for (const [gateway, names] of Object.entries(places)) {
    const { registry } = sites.gateway(gateway).core
    for (const written of names) {
      const place = written.replace('!', '')
      registry.set('places', place, {})
      if (place !== written) registry.set('receivers', 'radio', { place })
    }
  }
  return sites.run(2000)
}

const near = (sites, id, at, place) => sites.client(id).connect(at).subscribe(`$near/${place}/alarm/#`, 1)
const ring = (sites, at, place, text, retain = false) =>
  sites.publish(at, `$at/${place}/alarm/fire`, text, 1, retain).run(500)

test.each([
  ['with no hardware', [LOUNGE], [LOUNGE], LOUNGE],
  ['with hardware at one', [`${LOUNGE}!`], [LOUNGE], LOUNGE],
  ['with hardware at both', [`${LOUNGE}!`, 'oak.hall'], [`${LOUNGE}!`], LOUNGE],
  ['when one also lists a third', [LOUNGE, 'ash'], [LOUNGE], LOUNGE],
  ['when one has another root', [LOUNGE], [LOUNGE, 'elm.hall'], LOUNGE],
  ['in flat lists', ['lounge', 'hall'], ['lounge', 'stairs'], 'lounge'],
])('a name that two sites have means their own, %s', (_, oak1, elm1, place) => {
  const sites = sitesWith({ oak1, elm1 })
  const [oak, elm] = [near(sites, 'a', 'oak3', place), near(sites, 'b', 'elm2', place)]
  const all = sites.client('all').connect('elm2').subscribe('alarm/#')
  ring(ring(sites, 'oak3', place, 'oak'), 'elm2', place, 'elm')

  expect([oak.received, elm.received, all.received]).toEqual([['oak'], ['elm'], ['oak', 'elm']])
})

test.each([
  [[LOUNGE, 'elm'], ['elm.ground.hall'], 'elm', 'elm.ground.hall'],
  [['elm'], ['elm.ground.hall'], 'elm', 'elm.ground.hall'],
  [['oak', 'elm'], ['elm'], 'elm', 'elm'],
  [[`${LOUNGE}!`, 'elm.ground.hall'], ['elm.ground.hall'], 'elm.ground.hall', 'elm.ground.hall'],
])('a site with %j hears and reaches one with %j', (oak1, elm1, listed, place) => {
  const sites = sitesWith({ oak1, elm1 })
  const [oak, elm] = [near(sites, 'a', 'oak3', listed), near(sites, 'b', 'elm2', place)]
  ring(ring(sites, 'oak3', listed, 'oak'), 'elm2', place, 'elm')

  for (const { received } of [oak, elm]) expect(received).toEqual(['oak', 'elm'])
})

test("a namesake's message is not here for $past, a retained message or $place", () => {
  const sites = sitesWith({ oak1: [LOUNGE], elm1: [LOUNGE] })
  ring(sites, 'oak3', LOUNGE, 'oak', true)
  const heard = (filter, index) => {
    const client = sites.client(`late${index}`).connect('elm2').subscribe(filter, 1)
    sites.run(2000)
    return client.received
  }
  const filters = ['', `$near/${LOUNGE}/`, `$where/$place = '${LOUNGE}'/`]
  const asked = [...filters, ...filters.map((each) => `$past/5/${each}`)].map((prefix) => `${prefix}alarm/#`)

  expect(asked.map(heard).map((texts) => texts.includes('oak'))).toEqual([true, false, false, true, false, false])
})

test('a handset that moves gets the backlog by the names of the site that it left, and then those of the new', () => {
  const sites = sitesWith({ oak1: [LOUNGE, 'elm'], elm1: [LOUNGE, 'elm.hall!', 'home.attic'], ash: [LOUNGE] })
  sites.gateway('elm1').core.registry.set('receivers', 'second', { place: LOUNGE })
  const handset = near(sites.run(2000), 'handset', 'oak3', LOUNGE).subscribe('$near/elm/alarm/#', 1).disconnect()
  const ringAll = (when) => {
    for (const at of ['oak3', 'elm2', 'ash']) ring(sites, at, LOUNGE, `${at} ${when}`)
  }
  ringAll('before')
  ring(sites, 'elm2', 'elm.hall', 'hall')
  handset.connect('elm2')
  sites.settle()
  ringAll('after')

  expect(story(handset)).toEqual(['oak3 before', 'hall', 'elm2 after'])
})
