import { expect, test } from 'vitest'
import { Watchers } from '../../gateway/tracking/watchers.ts'
import { manualClock } from '../support/manual-clock.ts'

/** The lounge watches, and the hall is told while the link is up. */
function setUp() {
  const clock = manualClock()
  const link = { isUp: true }
  const ends = { hall: {}, lounge: {} }
  const meshOf = (self, other) => ({
    linked: () => (link.isUp ? [other] : []),
    isWritable: () => link.isUp,
    onLink: (onLink) => Object.assign(ends[self], { onLink }),
    channel(_name, receive) {
      Object.assign(ends[self], { receive })
      return { send: (_to, body) => ends[other].receive(body, self) }
    },
  })
  const told = []
  const hall = new Watchers(meshOf('hall', 'lounge'), clock, (object) => told.push(object))
  const lounge = new Watchers(meshOf('lounge', 'hall'), clock, () => {})
  const relink = () => {
    link.isUp = true
    ends.lounge.onLink('hall')
  }
  relink()
  return { clock, link, relink, hall, lounge, told }
}

test('a member watches an object from its first watch until its last ends', () => {
  const { clock, hall, lounge, told } = setUp()
  const [first, second] = [lounge.watch('badge'), lounge.watch('badge')]
  first()
  clock.advance()
  expect([hall.of('badge'), told]).toEqual([['lounge'], ['badge']])
  second()
  clock.advance()
  expect(hall.of('badge')).toEqual([])
})

test('watches that began or ended while the link was down are learnt when it is back', () => {
  const { clock, link, relink, hall, lounge } = setUp()
  const stop = lounge.watch('badge')
  clock.advance()
  link.isUp = false
  stop()
  lounge.watch('van')
  relink()
  expect([hall.of('badge'), hall.of('van')]).toEqual([[], ['lounge']])
})
