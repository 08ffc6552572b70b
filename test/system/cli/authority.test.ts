import { execFile, execFileSync } from 'node:child_process'
import { X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { connect, createServer } from 'node:tls'
import { expect, onTestFinished, test } from 'vitest'
import { useFolder } from '../../../gateway/cli/use-folder.ts'
import { loadConfig } from '../../../gateway/config/load-config.ts'
import { eventually, temporaryFolder } from '../../support/gateway-process.ts'
import { command, expectPeers, startMember } from '../../support/site-process.ts'
import { stockClient } from '../../support/stock-client.ts'

const NEW_KEY = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes']
const secure = (dns) => ({ config: { mqtt: { listen: ['mqtt://127.0.0.1:0', 'mqtts://127.0.0.1:0'] }, dns } })
const trusts = (gateway, ca, servername) => stockClient(gateway.urls[1], { ca, servername })
const inFolder = (gateway, work) =>
  useFolder(loadConfig(gateway.configFile).config, async ({ registry }) => work(registry))

function workbench(files = {}) {
  const folder = temporaryFolder()
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  return {
    read: (name) => readFileSync(join(folder, name), 'utf8'),
    openssl: (...args) => execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' }),
    run: (program, ...args) =>
      new Promise((resolve) =>
        execFile(program, args, { cwd: folder }, (error, out, err) => resolve({ ok: !error, said: out + err })),
      ),
  }
}

async function findings(gateway, check) {
  const all = JSON.parse((await command(gateway, 'doctor', '--json')).stdout).findings
  return all.filter((each) => each.check === check).map(({ level, message, fix }) => `${level}: ${message} ${fix}`)
}

test("stock verifiers take a gateway's certificate, and none for a public name from the key on its card", async () => {
  const hall = await startMember('hall', {}, secure({ shared: 'site.example.org' }))
  const ca = (await command(hall, 'certificate')).stdout
  const port = hall.urls[1].split(':').at(-1)
  const own = workbench({ 'ca.crt': ca })
  for (const host of ['localhost', '127.0.0.1'])
    expect(await own.run('mosquitto_sub', '-h', host, '-p', port, '--cafile', 'ca.crt', '-t', 'a', '-E')).toEqual({
      ok: true,
      said: '',
    })
  await trusts(hall, ca, 'site.example.org')
  await hall.stop()

  const { intermediate, key } = await inFolder(hall, (registry) => registry.get('authorities', 'site'))
  const thief = workbench({ 'ca.crt': ca, 'issuer.crt': intermediate, 'issuer.key': key })
  for (const file of ['ca.crt', 'issuer.crt'])
    expect(`${thief.openssl('x509', '-in', file, '-noout', '-ext', 'nameConstraints')}`).toContain('critical')
  expect(new X509Certificate(ca).publicKey.equals(new X509Certificate(intermediate).publicKey)).toBe(false)

  async function verdicts(name, extensions, purpose = 'sslserver') {
    const added = ['basicConstraints=CA:false', ...extensions].flatMap((each) => ['-addext', each])
    const signer = ['-CA', 'issuer.crt', '-CAkey', 'issuer.key', '-keyout', 'made.key', '-out', 'made.crt']
    thief.openssl('req', '-x509', ...NEW_KEY, '-subj', `/CN=${name}`, ...signer, ...added)
    const chain = ['-CAfile', 'ca.crt', '-untrusted', 'issuer.crt', 'made.crt']
    const verified = await thief.run('openssl', 'verify', '-x509_strict', '-purpose', purpose, ...chain)
    if (purpose !== 'sslserver') return [verified.ok]
    const identity = { cert: thief.read('made.crt') + intermediate, key: thief.read('made.key') }
    // A CONNACK and a SUBACK are all that mosquitto_sub waits for.
    const answers = [Buffer.from('20020000', 'hex'), Buffer.from('9003000100', 'hex')]
    const server = createServer(identity, (socket) =>
      socket.on('error', () => {}).on('data', () => answers.length > 0 && socket.write(answers.shift())),
    ).listen(0, '127.0.0.1')
    onTestFinished(() => void server.close())
    await once(server, 'listening')
    const { port } = server.address()
    const socket = connect(port, '127.0.0.1', { ca, servername: name, rejectUnauthorized: false })
    await once(socket, 'secureConnect')
    socket.destroy()
    // The name does not lead here, so it is told to check the chain alone.
    const address = ['-h', '127.0.0.1', '-p', port, '--insecure']
    const subscribed = await thief.run('mosquitto_sub', ...address, '--cafile', 'ca.crt', '-t', 'a', '-E')
    return [verified.ok, socket.authorized, subscribed.ok]
  }
  const usage = 'keyUsage=digitalSignature'
  expect(await verdicts('a.local', [usage, 'subjectAltName=DNS:a.local'])).toEqual([true, true, true])
  for (const names of ['DNS:bank.example.com', 'DNS:*.example.com', 'DNS:a.local,DNS:bank.example.com', 'IP:192.0.2.1'])
    expect(await verdicts('bank.example.com', [usage, `subjectAltName=${names}`]), names).toEqual([false, false, false])
  expect(await verdicts('bank.example.com', [usage])).toEqual([false, false, false])
  for (const purpose of ['sslclient', 'smimesign']) expect(await verdicts('admin', [usage], purpose)).toEqual([false])
})

test("a name that comes later is left out and listed, until a new authority covers every member's", async () => {
  const hall = await startMember('hall', {}, secure({ shared: 'site.example.org' }))
  const ca = (await command(hall, 'certificate')).stdout
  const names = ['wing.example.net', '203.0.113.9', 'kitchen']
  const wing = await startMember('wing', { mesh: [hall.address] }, secure({ shared: 'site.example.org', names }))
  const thief = await startMember('stolen', { mesh: [hall.address] }, secure({ names: ['bank.example.com'] }))
  await expectPeers(hall, ['stolen', 'wing'])
  await eventually(() => trusts(wing, ca, 'site.example.org'))
  await expect(trusts(wing, ca, 'wing.example.net')).rejects.toThrow("does not match certificate's altnames")
  const warnings = async () => (await findings(wing, 'authority')).filter((line) => line.startsWith('warning'))
  const topLevel = expect.stringMatching(/^warning: kitchen is left out.*public top-level domain/)
  expect(await warnings()).toEqual([
    expect.stringMatching(/^warning: wing.example.net is left out.*certificate --replace/),
    expect.stringMatching(/^warning: 203.0.113.9 is left out/),
    topLevel,
  ])
  expect(await findings(wing, 'authority')).toContainEqual(expect.stringMatching(/^ok: wing is left out/))

  await Promise.all([wing.stop(), thief.stop()])
  await command(hall, 'gateway', 'remove', 'stolen')
  const { stdout: replaced, stderr } = await command(hall, 'certificate', '--replace')
  expect(stderr).toMatch(/It can sign for: .* 203.0.113.9\/32 .*wing.example.net/)
  expect(stderr).not.toMatch(/bank|kitchen/)
  await wing.start()
  for (const name of ['wing.example.net', 'wing']) await eventually(() => trusts(wing, replaced, name))
  expect(await warnings()).toEqual([topLevel])
})

test("an upgrade keeps the site's authority and invitations, and doctor names those that are wide", async () => {
  const { openssl, read } = workbench()
  openssl('req', '-x509', ...NEW_KEY, '-subj', '/CN=Waypost site', '-keyout', 'ca.key', '-out', 'ca.crt')
  const hall = await startMember('hall', {}, secure({ names: ['hall.example.com'] }))
  await hall.stop()
  await inFolder(hall, (registry) => {
    registry.set('authorities', 'site', { certificate: read('ca.crt'), key: read('ca.key') })
    registry.set('uplinks', 'open', { key: 'a', users: [] })
    registry.set('uplinks', 'fleet', { key: 'b', users: [], topics: ['alarm/#', 'waypost/#'] })
    registry.set('uplinks', 'narrow', { key: 'c', users: [], topics: ['job/#'] })
  })
  await hall.start()
  await trusts(hall, read('ca.crt'), 'hall.example.com')
  expect((await command(hall, 'certificate')).stdout).toBe(read('ca.crt'))
  expect(await findings(hall, 'authority')).toEqual([expect.stringMatching(/^warning: .*any name.*--replace/)])
  const wide = async () => (await findings(hall, 'peers')).filter((line) => line.includes('is wide'))
  expect(await wide()).toEqual([
    expect.stringMatching(/"fleet" is wide: it may read waypost\/#,/),
    expect.stringMatching(/"open" is wide: it may read every topic.*gateway invite open --uplink$/),
  ])
  expect((await command(hall, 'gateway', 'list')).stdout).toMatch(/narrow .* job\/# +job\/#\nopen .* all +all\n/)

  for (const [name, key] of Object.entries({ open: 'a', fleet: 'b' }))
    expect((await command(hall, 'gateway', 'invite', name, '--uplink')).stdout).toBe(`${key}\n`)
  await command(hall, 'certificate', '--replace')
  expect([await wide(), (await findings(hall, 'authority')).filter((line) => !line.startsWith('ok'))]).toEqual([[], []])
})
