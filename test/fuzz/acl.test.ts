import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { messageOf } from '../../gateway/agents/acl-message.ts'
import { AclError, readExpression, writeExpression } from '../../gateway/agents/expression.ts'
import { unwrap, wrap } from '../../gateway/services/platforms/envelope.ts'
import { cancel, forms, publish, read, request, subscribe } from '../agents/acl.ts'
import { site } from '../simulator/roaming-site.ts'
import { mutated, rounds, timeoutMs } from './rounds.ts'

vi.setConfig({ testTimeout: timeoutMs })

const { headers, body } = wrap(Buffer.from(forms[2]), 0)

test.each([
  ['message', forms, (bytes) => messageOf(readExpression(bytes))],
  ['HTTP body', [body], (bytes) => messageOf(readExpression(unwrap(headers['Content-Type'], bytes)))],
])('a damaged %s is read, or refused with a cause', (_, examples, use) => {
  const outcomes = new Set()
  const property = fc.property(mutated(examples), (bytes) => {
    try {
      outcomes.add(typeof use(bytes))
    } catch (error) {
      if (!(error instanceof AclError)) throw error
      outcomes.add('refused')
    }
  })
  fc.assert(property, rounds(1500))
  expect(outcomes.size).toBe(2)
})

test('any text stays text, in SL inside ACL', () => {
  const text = fc.string({ unit: fc.constantFrom(...'\\"()# :1a\né😀') })
  const property = fc.property(text, text, (first, second) => {
    const content = writeExpression([Buffer.from(first), Buffer.from(second)], 'sl')
    const message = read(writeExpression(['inform', ':content', Buffer.from(content), ':x-topic', Buffer.from(first)]))
    expect(message.topic).toBe(first)
    expect(readExpression(Buffer.from(message.content)).map(String)).toEqual([first, second])
  })
  fc.assert(property, rounds(2000))
})

test('a gateway gives each damaged message one answer that can be read', () => {
  const home = site({ mesh: ['hall'] })
  const agent = home.client('agent').connect('hall').subscribe('$me/acl')
  const search =
    '(search (df-agent-description :services (set (service-description :type a))) (search-constraints :max-results 1))'
  const examples = [subscribe('a', '$past/1/x/#'), cancel('a'), publish('b', 'y', '1'), request('c', search)]
  const acts = new Set()
  const property = fc.property(mutated(examples), (bytes) => {
    agent.arrivals.length = 0
    agent.publish('$me/acl', bytes.toString())
    home.run(50)
    const answers = agent.received.map(read).filter(({ topic }) => topic === undefined)
    expect(answers).toHaveLength(1)
    acts.add(answers[0].act)
  })
  fc.assert(property, rounds(600))
  expect([...acts].sort()).toEqual(['agree', 'failure', 'inform', 'not-understood', 'refuse'])
})
