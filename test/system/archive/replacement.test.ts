import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { askRunningGateway } from '../../../gateway/cli/ask-gateway.ts'
import { ArchiveFile, EVERYTHING } from '../../../gateway/store/archive/archive-file.ts'
import { eventually } from '../../support/gateway-process.ts'
import { firstFault } from '../../support/roaming-handset.ts'
import { command, startMember } from '../../support/site-process.ts'
import { publishSteadily } from '../../support/steady-publisher.ts'

const config = () => ({ history: { age: '3s' } })
const archiveAt = async ({ data }) => (await askRunningGateway({ data }, 'status')).health.archive

function recordsIn({ data }) {
  const file = new ArchiveFile(`${data}/archive.db`)
  const records = []
  for (let after = EVERYTHING.after; after; ) {
    const { entries, next } = file.copy({ ...EVERYTHING, after }, 0)
    records.push(...entries.map(({ topic, payload }) => `${topic} ${Buffer.from(payload)}`))
    after = next
  }
  file.close()
  return records
}

test('every gateway is replaced in turn under traffic, and each archive is whole', { timeout: 180_000 }, async () => {
  const first = await startMember('hall', {}, { config: config(), site: { archive: { topics: ['door/#'] } } })
  const join = (name, { address }) => startMember(name, { mesh: [address] }, { config: config() })
  const gateways = [first, await join('lounge', first), await join('stairs', first)]
  const sources = []
  async function publishAt(gateway) {
    const topic = `door/${sources.length}`
    sources.push({ topic, gateway, publisher: await publishSteadily(gateway, [topic], { perRound: 1 }) })
  }
  // As an operator would, before taking the next gateway away.
  const untilCopied = () =>
    eventually(async () => {
      for (const gateway of gateways) expect(Object.keys(await archiveAt(gateway)), gateway.log).toEqual(['records'])
    }, 40_000)
  await untilCopied()
  for (const gateway of gateways) await publishAt(gateway)

  for (const [index, [signal, name]] of [
    ['SIGKILL', 'hall'],
    ['SIGTERM', 'lounge'],
    ['SIGKILL', 'landing'],
  ].entries()) {
    const [old, other] = [gateways[index], gateways[(index + 1) % 3]]
    await sleep(2000)
    await old.stop(signal)
    rmSync(old.data, { recursive: true })
    if (name !== old.name) expect(await command(other, 'gateway', 'remove', old.name)).toMatchObject({ code: 0 })
    gateways[index] = await join(name, other)
    await publishAt(gateways[index])
    await untilCopied()
  }
  for (const { gateway, publisher } of sources) if (gateways.includes(gateway)) await publisher.stop()

  await sleep(3000)
  const { stdout } = await command(gateways[0], 'history', 'door/#', '--json')
  const found = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(found.filter(({ type }) => type === 'gap')).toEqual([])
  for (const { topic, gateway, publisher } of sources) {
    const numbers = found.filter((message) => message.topic === topic).map(({ payload }) => Number(payload))
    // The last message at a gateway that was taken away was never acknowledged, and may or may not be there.
    const acknowledged = publisher.count - (gateways.includes(gateway) ? 0 : 1)
    expect(acknowledged).toBeGreaterThan(0)
    expect(firstFault(numbers, Math.max(acknowledged, numbers.length)), topic).toBeUndefined()
  }
  await eventually(async () => {
    for (const gateway of gateways) expect(await archiveAt(gateway)).toEqual({ records: found.length })
  })
  expect((await command(gateways[0], 'status')).stdout).toContain(`Archive: ${found.length} records\n`)

  await Promise.all(gateways.slice(1).map((gateway) => gateway.stop()))
  expect((await command(gateways[0], 'status')).stdout).toContain('! The archive exists on this gateway only')
  await gateways[0].stop()
  const expected = found.map(({ topic, payload }) => `${topic} ${payload}`).sort()
  for (const gateway of gateways) expect(recordsIn(gateway).sort()).toEqual(expected)
})
