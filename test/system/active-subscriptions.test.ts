import { expect, test, vi } from 'vitest'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { filesOfGuide } from '../support/guide-programs.ts'
import { expectPeers, inviteChild, startChild, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser, userCommand } from '../support/user-command.ts'

const QOS_1 = { qos: 1 }

test("the guide's vans meet and part, though one is killed in between, until the right is taken away", async () => {
  const depot = await startMember('depot')
  const { password } = await addUser(depot, 'dispatch', 'service', '--code')
  const vans = await Promise.all(
    ['van-1', 'van-2'].map(async (name) =>
      startChild(name, depot.address, await inviteChild(depot, name, '--user', 'dispatch')),
    ),
  )
  await expectPeers(depot, ['van-1', 'van-2'])
  vi.stubEnv('PASSWORD', password)
  const dispatch = filesOfGuide('active-subscriptions.md').run('dispatch.mjs', depot.url)
  await eventually(() => expect(dispatch.printed).toBe('watching\n'))
  const drive = async (van, ...xs) => {
    const gps = await stockClient(vans[van - 1].url)
    for (const x of xs) await gps.publishAsync(`van/${van}/position`, JSON.stringify({ x, y: 0 }), QOS_1)
  }
  await eventually(async () => {
    await drive(1, 0)
    await drive(2, 50)
    expect(dispatch.printed).toBe('watching\n{"near":true}\n')
  })

  // It says that they have parted only if it remembers that they had met.
  await vans[0].kill()
  await drive(2, 2000)
  await vans[0].start()
  await eventually(() => expect(dispatch.printed).toBe('watching\n{"near":true}\n{"near":false}\n'))

  expect((await userCommand(depot, ['list'])).stdout).toContain('service +code')
  await userCommand(depot, ['set', 'dispatch', '--no-code'])
  await eventually(() => expect(dispatch.printed).toContain('may no longer run code'))
})

test('code that loops, hoards or throws is stopped and its owner told, while calls and sound code go on', async () => {
  const site = { rules: { call: { when: { topic: 'press' }, alert: [{ to: 'nurse' }] } } }
  const gateway = await startGateway({ site })
  const owner = await stockClient(gateway.url, await addUser(gateway, 'ann', 'service', '--code'))
  const nurse = await stockClient(gateway.url, { clientId: 'nurse' })
  await owner.subscribeAsync('$me/rules/+', QOS_1)
  await nurse.subscribeAsync('$me/alerts', QOS_1)
  const faults = {
    loops: ['for (;;) {}', /out of time/],
    'loops-in-a-built-in': ['[].indexOf.call({ length: 2 ** 50 }, 1)', /out of time/],
    hoards: ['const all = []; for (;;) all.push(new Uint8Array(1e6))', /out of memory/],
    'hoards-state': ['a.state.all = (a.state.all ?? "") + "x".repeat(6000)', /state is over/],
    recurses: ['onEvent(e, a)', /stack overflow/],
    throws: ['e.payload.no.such', /TypeError.*line 1/],
  }
  const submit = (name, body) => {
    const rule = { active: [{ topic: 'press' }], code: `function onEvent(e, a) { ${body} }` }
    return owner.publishAsync(`$me/rules/${name}`, JSON.stringify(rule), QOS_1)
  }
  for (const [name, [body]] of Object.entries(faults)) await submit(name, body)
  await submit('sound', 'a.emit(e.payload)')
  for (const count of [1, 2, 3]) await nurse.publishAsync('press', String(count), QOS_1)

  await eventually(() => expect(new Set(nurse.bodies().map(({ id }) => id)).size).toBe(3))
  await eventually(() => {
    for (const [name, [, cause]] of Object.entries(faults))
      expect(owner.bodies(`/${name}`)).toMatchObject([{ state: 'stopped', error: expect.stringMatching(cause) }])
    expect(owner.bodies('/sound')).toEqual([1, 2, 3])
  })
})
