import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'
import { userCommand } from '../support/user-command.ts'

function certificates() {
  const folder = temporaryFolder()
  const path = (file) => join(folder, file)
  const issue = (name, authority?) => {
    const signed = authority ? `-CA ${authority}.crt -CAkey ${authority}.key` : ''
    const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} ${signed}
      -addext subjectAltName=IP:127.0.0.1 -keyout ${name}.key -out ${name}.crt`
    execFileSync('openssl', command.split(/\s+/), { cwd: folder, stdio: 'pipe' })
    return { cert: readFileSync(path(`${name}.crt`)), key: readFileSync(path(`${name}.key`)) }
  }
  const ca = issue('authority').cert
  issue('hall', 'authority')
  const start = (tls = {}) => {
    const listen = ['mqtts://127.0.0.1:0', 'wss://127.0.0.1:0']
    return startGateway({ folder, config: { mqtt: { listen, tls: { cert: 'hall.crt', key: 'hall.key', ...tls } } } })
  }
  return { path, issue, ca, start }
}

test('messages pass between mqtts and wss', async () => {
  const { ca, start } = certificates()
  const gateway = await start()
  const [overTls, overWss] = await Promise.all(gateway.urls.map((url) => stockClient(url, { ca })))
  await overWss.subscribeAsync('door', { qos: 1 })
  await overTls.publishAsync('door', 'open', { qos: 1 })
  await eventually(() => expect(overWss.texts()).toEqual(['open']))
  expect(await gateway.stop()).toBe(0)
})

test('a client certificate from another authority is refused, and having none is not', async () => {
  const { ca, issue, start } = certificates()
  const gateway = await start({ ca: 'authority.crt' })
  for (const url of gateway.urls) {
    await expect(stockClient(url, { ca, ...issue('stranger') })).rejects.toThrow()
    expect((await stockClient(url, { ca })).connected).toBe(true)
  }
  await eventually(() => expect(gateway.log).toContain('cannot be verified with mqtt.tls.ca'))
})

test('SIGHUP takes up a new certificate, but not a bad one', async () => {
  const { ca, issue, path, start } = certificates()
  const gateway = await start()
  const served = async () => (await stockClient(gateway.url, { ca })).stream.getPeerCertificate().subject.CN
  const earlier = await stockClient(gateway.url, { ca })
  issue('renewed', 'authority')
  copyFileSync(path('renewed.crt'), path('hall.crt'))
  gateway.signal('SIGHUP')
  await eventually(() => expect(gateway.log).toMatch(/old certificates stay in use.*is not the key of/))
  expect(await served()).toBe('hall')

  copyFileSync(path('renewed.key'), path('hall.key'))
  gateway.signal('SIGHUP')
  await eventually(() => expect(gateway.log).toContain('Reloaded the certificates'))
  expect(await served()).toBe('renewed')
  await earlier.caughtUp()
})

test.each([
  [{ cert: 'absent' }, 'cert: there is no such file'],
  [{ key: 'authority.key' }, 'key: it is not the key of'],
  [{ key: 'hall.crt' }, 'key: it does not hold a private key'],
  [{ ca: 'empty' }, 'ca: it does not hold a certificate'],
])('%j stops the start with one line', async (tls, reason) => {
  const { path, start } = certificates()
  writeFileSync(path('empty'), '')
  await expect(start(tls)).rejects.toThrow(new RegExp(`exited with 2:\n.*mqtt.tls.${reason}.*\n$`))
})

test('plain MQTT on a TLS port is explained in the log', async () => {
  const gateway = await certificates().start()
  await expect(stockClient(gateway.url.replace('mqtts', 'mqtt'))).rejects.toThrow()
  await eventually(() => expect(gateway.log).toContain('its TLS handshake failed'))
})

test('a client that never shakes hands is disconnected', async () => {
  const gateway = await certificates().start()
  await once(connect(gateway.port, '127.0.0.1').resume(), 'close')
  await eventually(() => expect(gateway.log).toContain('did not finish its handshake'))
})

test('a certificate logs in as the user of its name, with the rights of that user', async () => {
  const { ca, issue, start } = certificates()
  const gateway = await start({ ca: 'authority.crt' })
  await userCommand(gateway, ['add', 'porch', '--role', 'sensor', '--certificate-only', '--write', 'door'])
  for (const url of gateway.urls) {
    const porch = await stockClient(url, { ca, ...issue('porch', 'authority'), protocolVersion: 5 })
    await porch.publishAsync('door', 'open', { qos: 1 })
    await expect(porch.publishAsync('alarm', 'fire', { qos: 1 })).rejects.toMatchObject({ code: 0x87 })
    await expect(stockClient(url, { ca, ...issue('nobody', 'authority') })).rejects.toMatchObject({ code: 5 })
    await expect(stockClient(url, { ca, username: 'porch', password: '' })).rejects.toMatchObject({ code: 4 })
  }
})
