import { expect, test } from 'vitest'
import { joinedTo, NOTICE_MS } from '../../../simulator/checker-detours.ts'
import { Random } from '../../../simulator/random.ts'
import { runSeed } from '../../../simulator/run-seed.ts'
import { simulate } from '../../../simulator/simulation.ts'

const mesh = ['a', 'b', 'c', 'd', 'e', 'f']
const SEEDS = Number(process.env.WAYPOST_CHURNS ?? 10)
const RECOVERY_MS = 2000

function churn(site, random) {
  for (let steps = 1 + random.below(20); steps > 0; steps--) {
    const { a, b } = random.pick(site.wires)
    if (random.chance(0.1)) site[random.pick(['crash', 'stop', 'start', 'start'])](a.name)
    else
      site[random.pick(['cut', 'stall', 'stallOneWay', 'heal', 'heal'])](
        ...random.pick([
          [a.name, b.name],
          [b.name, a.name],
        ]),
      )
    site.run(random.between(0, random.pick([0, 50, 500, 2500])))
  }
}

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
  'however links break and mend, two members are soon linked if a path joins them (%i)',
  (seed) => {
    const random = new Random(~seed)
    const site = simulate({ mesh, seed, linkDelayMs: random.pick([1, 5, 40]) })
    const figuresOf = (name) => site.gateway(name).core.overlay.figures()
    const isWhole = (...ends) =>
      site.wires.some(({ a, b, state }) => state === 'whole' && ends.includes(a.name) && ends.includes(b.name))
    for (let round = 0; round < 5; round++) {
      churn(site, random)
      site.run(NOTICE_MS + RECOVERY_MS)
      const running = mesh.filter((name) => site.gateway(name).core)
      for (const name of running) {
        const live = mesh.filter((other) => site.gateway(name).core.mesh.isLive(other))
        const missing = joinedTo(name, running, isWhole).filter((other) => !live.includes(other))
        expect(missing, `at ${name} at ${site.timeline.nowMs}`).toEqual([])
      }
    }

    for (const name of mesh) site.start(name)
    site.heal().settle()
    for (const name of mesh) {
      const { links, relaying } = figuresOf(name)
      expect([links.filter(({ up, via }) => up && !via).length, relaying]).toEqual([mesh.length - 1, undefined])
    }
    expect(site.logs.filter(({ level }) => level === 'error')).toEqual([])
  },
)

test('the random workloads find it if no circuit is opened', { timeout: 120_000 }, () => {
  const dropOpenings = (site) => {
    site.tap = (message) =>
      message.frame?.type === 'open' ? { ...message, frame: { type: 'close', reason: 'dropped' } } : undefined
  }
  const finds = (seed) =>
    runSeed(seed, dropOpenings).violations.some(({ kind }) => kind === 'G2 lost' || kind === 'G5 held up') &&
    runSeed(seed).violations.length === 0

  expect(Array.from({ length: 100 }, (_, seed) => seed).some(finds)).toBe(true)
})
