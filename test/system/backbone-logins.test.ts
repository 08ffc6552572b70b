import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { nkeys } from '@nats-io/transport-node'
import { expect, onTestFinished, test } from 'vitest'
import { readTextFile } from '../../gateway/config/read-text-file.ts'
import { dialNats } from '../../gateway/transport/nats/dial-nats.ts'
import { temporaryFolder } from '../support/gateway-process.ts'
import { natsOperator, startNats } from '../support/nats.ts'

/** Resolves with 'linked', or with why not. */
function dial(url, files = {}) {
  const settings = { name: 'oak', urls: [url], ageMs: 60_000, sizeBytes: 1e6, readText: readTextFile, ...files }
  return new Promise((resolve) =>
    dialNats(settings, { clock: { monotonicMs: () => performance.now() } })({
      opened: (cluster) => {
        cluster.close()
        resolve('linked')
      },
      lost: resolve,
    }),
  )
}

test.each([
  ['user: oak, password: "50%off"', 'oak:50%off'],
  ['token: sesame', 'sesame'],
])('logs in with %s', async (rule, login) => {
  const { port } = await startNats(`authorization { ${rule} }`)
  expect(await dial(`nats://${login}@127.0.0.1:${port}`)).toBe('linked')
  expect(await dial(`nats://${login}x@127.0.0.1:${port}`)).toContain('it refuses the login')
})

function dialWithFile({ url }, content) {
  const credentials = `${temporaryFolder()}/oak.creds`
  writeFileSync(credentials, content)
  return dial(url, { credentials })
}

test('logs in with an nkey', async () => {
  const user = nkeys.createUser()
  const nats = await startNats(`authorization { users: [{ nkey: ${user.getPublicKey()} }] }`)
  const seed = Buffer.from(user.getSeed()).toString()
  expect(await dialWithFile(nats, seed)).toBe('linked')
  expect(await dialWithFile(nats, nkeys.createUser().getSeed())).toContain('it refuses the login')
  expect(await dialWithFile(nats, user.getPublicKey())).toContain('oak.creds is neither a .creds file nor')
  const mistyped = seed.slice(0, 9) + (seed[9] === 'A' ? 'B' : 'A') + seed.slice(10)
  expect(await dialWithFile(nats, mistyped)).toMatch(/seed in .*oak.creds is damaged/)
  expect(await dial(nats.url, { credentials: `${temporaryFolder()}/gone.creds` })).toContain('gone.creds')
})

test('logs in with a .creds file, however an editor has saved it', async () => {
  const { config, creds } = natsOperator()
  const nats = await startNats(config)
  const windows = `\ufeff${creds.replaceAll('\n', '\r\n')}`
  for (const saved of [creds, creds.replaceAll('\n', ' \n\n'), windows, Buffer.from(windows, 'utf16le')])
    expect(await dialWithFile(nats, saved)).toBe('linked')
  expect(await dialWithFile(nats, natsOperator().creds)).toContain('it refuses the login')
  expect(await dialWithFile(nats, creds.replace(/eyJ.{70}/, '$&\n'))).toContain('is not on one line')
})

test('TLS checks the authority, and shows a client certificate', async () => {
  const folder = temporaryFolder()
  const [cert, key] = [`${folder}/crt`, `${folder}/key`]
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=nats -addext subjectAltName=IP:127.0.0.1'
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' })
  const { port } = await startNats(`tls { cert_file: "${cert}", key_file: "${key}", ca_file: "${cert}", verify: true }`)
  expect(await dial(`tls://127.0.0.1:${port}`, { ca: cert, cert, key })).toBe('linked')
  expect(await dial(`tls://127.0.0.1:${port}`, { cert, key })).toMatch(/self.signed/)
})

test.each([{}, { tls_available: 1 }])('no password is sent in the clear after the greeting %j', async (info) => {
  let heard = ''
  const server = createServer((socket) => {
    socket
      .on('error', () => {})
      .on('data', (data) => {
        heard += data
        socket.end()
      })
    socket.write(`INFO ${JSON.stringify({ proto: 1, version: '2.9.10', ...info })}\r\n`)
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  expect(await dial(`tls://oak:sesame@127.0.0.1:${server.address().port}`)).toMatch(/tls/i)
  expect(heard).toBe('')
})
