import dns from 'node:dns/promises'
import { once } from 'node:events'
import { syncBuiltinESMExports } from 'node:module'
import { createServer } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { checkPeers } from '../../gateway/cli/doctor/check-peers.ts'
import { checkPorts } from '../../gateway/cli/doctor/check-ports.ts'

function withoutResolver() {
  const lookup = vi.spyOn(dns, 'lookup').mockRejectedValue(new Error('ENOTFOUND'))
  syncBuiltinESMExports()
  onTestFinished(() => {
    lookup.mockRestore()
    syncBuiltinESMExports()
  })
  return lookup
}

test('a .local member that only the gateway can find is a problem only while it finds none', async () => {
  const lookup = withoutResolver()
  const mesh = ['waypost-hall.local', 'waypost-lounge.local'].map((host) => ({ host, port: 7883 }))
  const overlay = { listen: { host: '0.0.0.0', port: 7883 }, mesh }
  const config = { name: 'hall', dns: { mdns: true }, adapters: {}, overlay }
  const about = (level) => [{ level, message: expect.stringContaining('lounge') }]
  expect(await checkPeers({ config })).toMatchObject(about('warning'))
  expect(await checkPeers({ config, health: { links: [] } })).toMatchObject(about('problem'))
  const links = [{ name: 'lounge', kind: 'mesh', up: true }]
  expect(await checkPeers({ config, health: { links } })).toMatchObject(about('ok'))
  expect(lookup).toHaveBeenCalled()
})

test("a console port that another program took is not mistaken for the running gateway's", async () => {
  const other = createServer().listen(0, '127.0.0.1')
  onTestFinished(() => other.close())
  await once(other, 'listening')
  const config = { mqtt: { listen: [] }, console: { listen: { host: '127.0.0.1', port: other.address().port } } }
  expect(await checkPorts({ config, health: {} })).toMatchObject([{ level: 'ok' }])
  expect(await checkPorts({ config, health: { consoleFailed: true } })).toMatchObject([
    { level: 'problem', message: expect.stringContaining('is taken') },
  ])
})

test('messages or an archive on one gateway only are a warning, unless it has no mesh', async () => {
  const config = { name: 'hall', adapters: {} }
  const copies = { secondCopy: { at: 'lounge', complete: true, singlyHeld: ['stairs'] }, archive: { onlyCopy: true } }
  const links = [{ name: 'lounge', kind: 'mesh', up: true }]
  expect(await checkPeers({ config, health: { ...copies, links } })).toMatchObject([
    { level: 'ok' },
    { level: 'warning', message: 'Some messages of stairs exist on one gateway only.' },
    { level: 'warning', message: expect.stringContaining('The archive exists on this gateway only') },
  ])
  expect(await checkPeers({ config, health: { ...copies, links: [] } })).toMatchObject([{ level: 'ok' }])
})
