import { expect, test } from 'vitest'
import { messageOf } from '../../gateway/agents/acl-message.ts'
import { readExpression } from '../../gateway/agents/expression.ts'
import { unwrap, wrap } from '../../gateway/services/platforms/envelope.ts'
import { forms, read } from './acl.ts'

test("the forms of FIPA's examples and of JADE's encoder are read", () => {
  const [plain, nested, jade, binary, counted] = forms.map((form) => messageOf(readExpression(Buffer.from(form))))
  expect(plain).toMatchObject({ performative: 'inform', sender: { name: 'porter' }, receivers: [{ name: 'nurse' }] })
  expect(String(nested.content)).toBe('((action (agent-identifier :name b) (inform :content "(say \\"hi\\")")))')
  expect(jade.sender).toEqual({ name: 'ann@10.0.0.2:1099/JADE', addresses: ['http://desk:7778/acc'] })
  expect(read(forms[2])).toMatchObject({ act: 'subscribe', id: '17 a', content: 'door/#' })
  expect([...binary.content]).toEqual([0, 255, 16])
  expect(String(counted.content)).toBe('é) "(\\')
})

test.each([
  ['', 'nothing to read'],
  ['(inform :content "a', 'no closing quote'],
  ['(inform :content #9"a)', 'shorter than its length'],
  ['(inform :content a :content b)', 'given twice'],
  ['(inform :content)', 'not a :parameter with a value'],
  ['(inform) (inform)', 'more after the end'],
  ['('.repeat(33), 'more than 32 deep'],
  [' '.repeat(256_001), '256000 bytes at most'],
])('bad message %# is refused with its cause', (text, cause) => {
  expect(() => read(text)).toThrow(cause)
})

test('a name stays text in an envelope', () => {
  const name = 'é</name><&'
  const acl = `(inform :sender (agent-identifier :name "${name}") :content "x")`
  const { headers, body } = wrap(Buffer.from(acl), 0)
  const senderless = Buffer.from(body.replace(acl, '(inform :content "x")'))
  expect(messageOf(readExpression(unwrap(headers['Content-Type'], senderless))).sender.name).toBe(name)
})

test("the envelope's latest encoding decides how the message is read", () => {
  const params = (index, name) => `<params index="${index}"><payload-encoding>${name}</payload-encoding></params>`
  const envelope = `<envelope>${params(2, 'ISO-8859-1')}${params(1, 'UTF-8')}</envelope>`
  const body = `preamble\r\n--b\r\n\r\n${envelope}\r\n--b\r\n\r\n(inform :sender a :content #2"é!)\r\n--b--`
  expect(read(unwrap('multipart/mixed ; boundary="b"', Buffer.from(body, 'latin1'))).content).toBe('é!')
})
