import { expect, test } from 'vitest'
import { Random } from '../../../simulator/random.ts'
import { archivingSite, SHORT_HISTORY, SMALL_BUFFERS } from '../../history/archiving-site.ts'

const FIRST_SEED = Number(process.env.WAYPOST_ARCHIVE_FROM ?? 1)
const seeds = Array.from({ length: Number(process.env.WAYPOST_ARCHIVE_SEEDS ?? 8) }, (_, index) => FIRST_SEED + index)

/** Odd seeds have one fault at a time, and may lose nothing. Even ones pile them up, and must own up to each loss. */
test.each(seeds)('seed %i: the archives end alike, and a search reports just what they lack', async (seed) => {
  const random = new Random(seed)
  const isGentle = seed % 2 === 1
  const mesh = ['hall', 'lounge', 'stairs'].slice(0, random.pick([2, 3]))
  const home = await archivingSite({
    mesh,
    seed,
    settings: { ...SHORT_HISTORY, ...(random.chance(0.5) && SMALL_BUFFERS) },
  })
  const { site } = home
  const sent = []
  const running = () => mesh.filter((name) => site.gateway(name).core)

  async function traffic(names) {
    for (let left = random.below(30); left > 0 && names.length > 0; left--) {
      const [fromMs, text, name] = [home.nowMs(), `m${sent.length}`, random.pick(names)]
      const { origin } = site.gateway(name).core.log
      const isCutOff = site.wires.some(({ a, b, state }) => [a.name, b.name].includes(name) && state !== 'whole')
      await home.publish(name, [text], { everyMs: random.pick([20, 20, 200]) })
      sent.push({ text, origin, isCutOff, period: { fromMs, toMs: home.nowMs() + 1 } })
    }
  }

  for (let faults = 0; faults < 5; faults++) {
    await traffic(running())
    const name = random.pick(mesh)
    const fault = random.pick(['wipe', 'wipe', 'crash', 'stop', 'cut'])
    site[fault](name)
    await home.run(random.pick([20, 3000]))
    await traffic(running())
    await home.run(random.pick([20, 4000]))
    if (!isGentle && random.chance(0.5)) continue
    site.heal()
    for (const each of mesh) site.start(each)
    await home.run(isGentle ? 12_000 : random.pick([500, 3000]))
  }
  site.heal()
  for (const each of mesh) site.start(each)
  await home.run(15_000)
  await traffic(mesh)
  await home.run(5000)

  const [kept, ...others] = mesh.map((name) => home.records(name).map(({ text }) => text))
  for (const texts of others) expect(texts).toEqual(kept)
  const lost = sent.filter(({ text }) => !kept.includes(text))
  const searcher = random.pick(mesh)
  const all = await home.search(searcher)
  if (isGentle) expect([lost, all.gaps]).toEqual([[], []])
  // Nobody can tell of a data folder that no surviving gateway ever heard of.
  const known = new Set(mesh.flatMap((name) => [...site.gateway(name).core.log.origins()]))
  for (const { text, origin, isCutOff, period } of lost) {
    // To the others, a gateway that is cut off and then destroyed looks like one that died at the cut.
    const diedCutOff = isCutOff && mesh.every((name) => site.gateway(name).core.log.origin !== origin)
    if (all.texts.includes(text) || !known.has(origin) || diedCutOff) continue
    expect((await home.search(searcher, period)).gaps, text).not.toEqual([])
  }
})
