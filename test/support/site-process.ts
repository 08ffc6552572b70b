import { execFile } from 'node:child_process'
import { expect } from 'vitest'
import { eventually, program, startGateway } from './gateway-process.ts'
import { withFreePort } from './ports.ts'
import { stockClient } from './stock-client.ts'

export const SECRET = 'the secret that this test site shares'

/** A gateway that listens for others at `address`, and keeps that address when it is started again. */
export async function startMember(name, overlay = {}, { config = {}, ...options } = {}) {
  const settings = { listen: '127.0.0.1:0', secret: SECRET, ...overlay }
  settings.listen = await withFreePort(settings.listen)
  const gateway = await startGateway({ ...options, config: { ...config, name, overlay: settings } })
  const port = /Other gateways can link to .*:(\d+)\n/.exec(gateway.log)[1]
  return Object.assign(gateway, { name, overlay: settings, address: `127.0.0.1:${port}` })
}

/** Waits until the gateway's health lists just these peers. */
export async function expectPeers(gateway, names, login = {}) {
  const client = await stockClient(gateway.url, login)
  const topic = `waypost/gateway/${gateway.name}`
  await client.subscribeAsync(topic)
  await eventually(() => expect(client.bodies(topic).at(-1)?.peers, gateway.log).toEqual([...names].sort()))
  await client.endAsync()
}

/** A full mesh, in which each is told of the first alone. */
export async function startMesh(...names) {
  const first = await startMember(names[0])
  const others = await Promise.all(names.slice(1).map((name) => startMember(name, { mesh: [first.address] })))
  const gateways = [first, ...others]
  for (const gateway of gateways) {
    await expectPeers(
      gateway,
      names.filter((name) => name !== gateway.name),
    )
  }
  return gateways
}

/** Runs `waypost …` on the gateway's configuration. */
export function command({ configFile }, ...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [program, ...args, '--config', configFile], (error, stdout, stderr) => {
      resolve({ code: error?.code ?? 0, stdout, stderr })
    })
  })
}

/** Gives the child's key. */
export async function inviteChild(parent, name, ...flags) {
  const { code, stdout, stderr } = await command(parent, 'gateway', 'invite', name, '--uplink', ...flags)
  expect(code, stderr).toBe(0)
  return stdout.trim()
}

/** A gateway with an uplink, and neither a secret nor a listener. */
export async function startChild(name, to, key, overlay = {}, options = {}) {
  const settings = { uplink: { to, key }, ...overlay }
  return Object.assign(await startGateway({ ...options, config: { name, overlay: settings } }), {
    name,
    overlay: settings,
  })
}

export function expectLog(gateway, text) {
  return eventually(() => expect(gateway.log).toContain(text))
}
