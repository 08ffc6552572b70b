import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test } from 'vitest'
import { Webhooks } from '../../gateway/cli/webhooks.ts'
import { simulate } from '../../simulator/simulation.ts'
import { eventually } from '../support/gateway-process.ts'

test('a webhook that fails leaves health with its rule', async () => {
  const server = createServer((_, response) => response.writeHead(500).end())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const it = { when: { topic: 'press' }, webhook: `http://127.0.0.1:${server.address().port}/` }
  const site = simulate({
    mesh: ['hall'],
    settings: { site: { places: {}, receivers: {}, devices: {}, rules: { it } } },
  })
  const { core } = site.gateway('hall')
  new Webhooks(core)
  site.publish('hall', 'press', '1').run(1000)
  await eventually(() => expect(core.health.figures().webhookProblems).toHaveLength(1))

  core.registry.remove('rules', 'it')
  site.run(1000)
  expect(core.health.figures().webhookProblems).toBeUndefined()
})
