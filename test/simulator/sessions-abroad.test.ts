import { describe, expect, test } from 'vitest'
import { alarm, chain, holders, listener, story } from './chain-of-sites.ts'

const retired = (sites) =>
  [...sites.gateways].filter(([, { core }]) => core?.sessions.retired.size > 0).map(([name]) => name)

describe('a child', () => {
  const withChildren = () => chain({ uplinks: { van: 'elm2', trailer: 'van', cart: 'oak3' } })

  test.each([
    ['oak3', 'van'],
    ['oak3', 'trailer'],
    ['van', 'oak3'],
    ['cart', 'van'],
    ['trailer', 'ash'],
  ])('has a part in a move from %s to %s and back, with nothing lost or repeated', (from, to) => {
    const sites = withChildren()
    const publishers = ['oak1', 'cart', 'elm1', 'van', 'ash']
    const handset = listener(sites, from, 2)
    const sent = []
    const ringAll = (when) => {
      for (const at of publishers) sites.publish(at, 'alarm/fire', `${at} ${when}`, 2).run(300)
      sent.push(...publishers.map((at) => `${at} ${when}`))
    }
    for (const [round, next] of [to, from].entries()) {
      handset.disconnect()
      ringAll(`away ${round}`)
      handset.connect(next)
      expect(handset.sessionPresent).toBe(true)
      ringAll(`back ${round}`)
      sites.settle()
      expect([holders(sites), retired(sites)]).toEqual([[next], []])
    }

    expect(story(handset).toSorted()).toEqual(sent.toSorted())
    const by = (at, texts) => texts.filter((text) => text.startsWith(at))
    for (const at of publishers) expect(by(at, story(handset))).toEqual(by(at, sent))
  })

  test('ends the session at another site with a clean start', () => {
    const sites = withChildren()
    const handset = listener(sites, 'oak3').disconnect()
    alarm(sites, 'oak1', 'old').run(1000)
    handset.connect('van', { cleanStart: true }).disconnect()
    sites.settle()
    handset.connect('oak3')
    alarm(sites, 'oak1', 'new').settle()

    expect([story(handset), holders(sites), retired(sites)]).toEqual([[], ['oak3'], []])
  })

  test('that is cut off when the handset comes gets the session once its uplink is back', () => {
    const sites = withChildren()
    const handset = listener(sites, 'oak3').disconnect()
    alarm(sites, 'oak1', 'one').run(1000).cut('van', 'elm2').run(20_000)
    handset.connect('van')
    expect(handset.sessionPresent).toBe(false)
    alarm(sites.heal().settle(), 'ash', 'two').settle()

    expect([story(handset), holders(sites), retired(sites)]).toEqual([['one', 'two'], ['van'], []])
  })

  test('keeps a session from another site across a restart', () => {
    const sites = withChildren()
    const handset = listener(sites, 'oak3').disconnect()
    alarm(sites, 'oak1', 'one').run(1000)
    handset.connect('van')
    sites.settle()
    handset.disconnect()
    alarm(sites.crash('van'), 'oak1', 'two').run(1000).start('van').settle()
    handset.connect('van')
    sites.settle()

    expect(story(handset)).toEqual(['one', 'two'])
  })
})

describe('what a client has at a site', () => {
  const oak = ['oak1', 'oak2', 'oak3']
  const kept = (sites) =>
    oak.map((name) => {
      const { tracker, registry } = sites.gateway(name).core
      return { isLocated: tracker.locate('handset') !== undefined, rules: [...registry.all('clientRules')].length }
    })
  const everywhere = (isKept) => oak.map(() => ({ isLocated: isKept, rules: Number(isKept) }))

  function settledAtOak() {
    const sites = chain()
    const handset = listener(sites, 'oak3')
      .subscribe('$me/rules/echo')
      .publish('$me/location', '{"lat":51,"lon":0}')
      .publish('$me/rules/echo', JSON.stringify({ when: { topic: 'heat' } }))
    expect(kept(sites.run(2000))).toEqual(everywhere(true))
    return { sites, handset }
  }

  test.each([
    ['moves to another site', (handset) => handset.connect('elm2')],
    ['starts clean at another site', (handset) => handset.connect('elm2', { cleanStart: true })],
    ['moves within the site and then out', (handset) => handset.connect('oak2').connect('ash')],
    ['moves out and on', (handset) => handset.connect('elm2').connect('ash')],
  ])('ends when it %s', (_, move) => {
    const { sites, handset } = settledAtOak()
    move(handset)
    expect(kept(sites.run(10_000)).map(({ isLocated }) => isLocated)).toEqual([false, false, false])
    expect(kept(sites.run(60_000))).toEqual(everywhere(false))
  })

  test('ends when it has left while its gateway was down', () => {
    const { sites, handset } = settledAtOak()
    sites.crash('oak3').run(5000)
    handset.connect('elm2')
    sites.run(10_000).start('oak3').run(70_000)

    expect(kept(sites)).toEqual(everywhere(false))
  })

  test('lasts while it moves within the site', () => {
    const { sites, handset } = settledAtOak()
    handset.connect('oak1')

    expect(kept(sites.run(130_000))).toEqual(everywhere(true))
  })

  test('lasts if it is made anew on its return', () => {
    const { sites, handset } = settledAtOak()
    handset.connect('elm2').connect('oak2').publish('$me/location', '{"lat":52,"lon":0}')
    handset.publish('$me/rules/echo', JSON.stringify({ when: { topic: 'heat' } }))

    expect(kept(sites.run(130_000))).toEqual(everywhere(true))
  })
})
