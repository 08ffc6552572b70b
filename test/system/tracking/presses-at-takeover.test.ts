import { describe, expect, test } from 'vitest'
import { heardIn, home, ROOMS } from '../../tracking/pendant-home.ts'

describe('when the owner dies', () => {
  test.each([-500, 20, 170, 185, 355])('%i ms after a press, it is placed by every radio that heard it', (delayMs) => {
    for (const seed of [1, 2, 3]) {
      const { site, owner, press, presses, whereNow } = home({ seed })
      const others = ROOMS.filter((name) => name !== owner)
      const room = delayMs > 0 ? owner : others[1]
      press(heardIn(others[0])).run(10_000)
      if (delayMs < 0) site.stall(owner).crash(owner).run(-delayMs)
      press(heardIn(room)).run(Math.max(0, delayMs)).crash(owner).settle()
      const told = new Set(presses().map(({ id, place }) => `${place} ${id}`))
      expect([...told].map((line) => line[0])).toEqual([others[0], room])
      expect(whereNow()).toEqual([room, room])
    }
  })

  test('a badge that is heard all the time still outweighs one noisy frame', () => {
    const { site, owner, stay, press, places } = home()
    const [room, other] = ROOMS.filter((name) => name !== owner)
    stay(room, 20)
    site.stall(owner).crash(owner)
    press({ [room]: -78, [other]: -55 }).run(1000)
    stay(room, 8)
    expect(places()).toEqual([room])
  })

  test('a press names its room though the wearer has walked on, and does not move it back', () => {
    const { site, owner, stay, press, places, whereNow } = home()
    const [room, other] = ROOMS.filter((name) => name !== owner)
    stay(room, 20)
    site.stall(owner).crash(owner)
    press(heardIn(room)).run(1000)
    stay(other, 6)
    expect([...places(), ...whereNow()]).toEqual([room, other, other])
  })

  test('a press that only its own radio heard is not lost', () => {
    const { site, owner, press, places } = home()
    press({ [owner]: -50 }).run(20)
    site.crash(owner).settle()
    expect(places()).toEqual([owner])
  })
})
