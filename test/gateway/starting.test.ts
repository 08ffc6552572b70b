import { expect, test } from 'vitest'
import { configFile, node, oneLine, run } from './node-process.ts'

test('a bad configuration is one line that names its place, and exit code 2', async () => {
  expect(await run('bufers: {}')).toEqual(oneLine(2, 'waypost.yaml:2: bufers: unknown key'))
})

test('the library starts a gateway, and stopping it frees the folder and lets the process end', async () => {
  const script = `
    import mqtt from 'mqtt'
    import { startGateway } from './dist/index.js'
    const logger = { debug() {}, info() {}, warn: console.error, error: console.error }
    for (const round of [1, 2]) {
      const gateway = await startGateway({ config: process.argv[1], logger })
      const client = await mqtt.connectAsync(gateway.urls[0], { clientId: 'a', clean: false })
      await client.endAsync()
      await gateway.stop()
      console.log(gateway.name, client.connackPacket.sessionPresent)
    }`
  const config = configFile('name: hall\ndata: data\nmqtt: { listen: "mqtt://127.0.0.1:0" }')
  expect(await node('--input-type=module', '-e', script, config)).toEqual({
    code: 0,
    stdout: 'hall false\nhall true\n',
    lines: [],
  })
})
