import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { unwrap, wrap } from '../../gateway/services/platforms/envelope.ts'
import { cancel, publish, read, subscribe } from '../agents/acl.ts'
import { eventually, startGateway } from '../support/gateway-process.ts'
import { filesOfGuide } from '../support/guide-programs.ts'
import { freePort } from '../support/ports.ts'
import { expectLog, expectPeers, startMember } from '../support/site-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { addUser } from '../support/user-command.ts'

test("the guide's porter subscribes, publishes and cancels", async () => {
  const gateway = await startGateway()
  const porter = filesOfGuide('agents.md').run('porter.mjs', gateway.url)
  expect(await porter.exited).toBe(0)
  expect(porter.printed.trim().split('\n').map(read)).toMatchObject([
    { act: 'agree', id: 'c1' },
    { act: 'inform', id: 'c1', topic: 'door/front', content: '{"state":"open"}' },
    { act: 'inform', id: 'c2', content: expect.stringContaining('(done ') },
    { act: 'inform', id: 'c1', content: expect.stringContaining('(done ') },
  ])
  expect(gateway.log).not.toContain('Agent platforms')
})

async function startPlatform() {
  const platform = { url: '', isUp: true, heard: [] }
  const server = createServer(async (incoming, response) => {
    const body = Buffer.concat(await incoming.toArray())
    if (platform.isUp) platform.heard.push(read(unwrap(incoming.headers['content-type'], body)))
    response.writeHead(platform.isUp ? 200 : 503).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return Object.assign(platform, { url: `http://127.0.0.1:${server.address().port}/acc` })
}

async function post(port, acl, options = {}) {
  const { headers, body } = wrap(Buffer.from(acl), 0)
  const call = request({ host: '127.0.0.1', port, method: 'POST', headers, agent: false, ...options }).end(body)
  const [response] = await once(call, 'response')
  return response.resume().statusCode
}

test('a platform must prove who it is, and misses nothing while it or its gateway is down', async () => {
  const [platform, bystander] = [await startPlatform(), await startPlatform()]
  const ports = [await freePort(), await freePort()]
  const [atHall, atLounge] = ports.map((port) => ({
    config: { agents: { listen: `127.0.0.1:${port}`, platforms: [{ user: 'jade', url: platform.url }] } },
  }))
  const hall = await startMember('hall', {}, atHall)
  const jade = { auth: 'jade:secret of jade' }
  expect(await post(ports[0], cancel('a'), jade)).toBe(401)
  await Promise.all([addUser(hall, 'jade', 'service', '--write', 'door/#'), addUser(hall, 'eve', 'service')])
  const lounge = await startMember('lounge', { mesh: [hall.address] }, atLounge)
  await expectPeers(hall, ['lounge'])
  const logins = [{}, { auth: 'jade:wrong' }, { auth: 'eve:secret of eve' }]
  expect(await Promise.all(logins.map((login) => post(ports[0], cancel('a'), login)))).toEqual([401, 401, 403])

  const asJadeDoes = { path: `http://jade:secret%20of%20jade@127.0.0.1:${ports[0]}/acc` }
  const elsewhere = `ann@desk :addresses (sequence ${bystander.url})`
  expect(await post(ports[0], subscribe('a', 'door/#', elsewhere), asJadeDoes)).toBe(200)
  expect(await post(ports[0], publish('p', 'till/1', 'x'), jade)).toBe(200)
  await eventually(() => expect(platform.heard.map(({ act }) => act)).toEqual(['agree', 'refuse']))

  const sensor = await stockClient(lounge.url)
  const events = () => [...new Set(platform.heard.flatMap(({ topic, content }) => (topic ? content : [])))]
  platform.isUp = false
  await sensor.publishAsync('door/1', 'one', { qos: 1 })
  await expectLog(hall, 'Messages wait for the agent platform "jade"')
  await hall.kill()
  await sensor.publishAsync('door/1', 'twö', { qos: 1 })
  await expectLog(lounge, 'Messages wait for the agent platform "jade"')
  await lounge.kill()
  platform.isUp = true
  await lounge.start()
  await eventually(() => expect(events()).toEqual(['one', 'twö']), 40_000)

  expect(await post(ports[1], cancel('a', 'ann@desk'), jade)).toBe(200)
  await eventually(() => expect(platform.heard.at(-1).content).toContain('(cancel)'))
  expect(bystander.heard).toEqual([])
  expect(await lounge.stop()).toBe(0)
})
