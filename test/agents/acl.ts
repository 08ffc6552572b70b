import { messageOf } from '../../gateway/agents/acl-message.ts'
import { readExpression, textOf } from '../../gateway/agents/expression.ts'

/** A message as one flat object, to compare with. */
export function read(text) {
  const { performative, slots, content } = messageOf(readExpression(Buffer.from(text)))
  const names = ['conversation-id', 'in-reply-to', 'x-topic', 'x-retained', 'receiver', 'sender']
  const [id, inReplyTo, topic, retained, receiver, sender] = names.map((name) => textOf(slots.get(name)))
  return { act: performative, id, inReplyTo, topic, retained, receiver, sender, content: content?.toString() }
}

const from = (agent) => `:sender (agent-identifier :name ${agent})`
const quoted = (text) => `"${text.replaceAll('"', '\\"')}"`

export const subscribe = (id, filter, agent = 'ann') =>
  `(subscribe ${from(agent)} :protocol fipa-subscribe :conversation-id ${id} :reply-with r-${id} :language mqtt-filter :content ${quoted(filter)})`
export const cancel = (id, agent = 'ann') => `(cancel ${from(agent)} :protocol fipa-subscribe :conversation-id ${id})`
export const request = (id, act) =>
  `(request ${from('ann')} :protocol fipa-request :conversation-id ${id} :language fipa-sl0 :content ${quoted(`((action (agent-identifier :name waypost) ${act}))`)})`
export const publish = (id, topic, payload) =>
  request(id, `(publish :topic ${quoted(topic)} :payload ${quoted(payload)})`)

/** In the forms of FIPA's examples and of JADE's encoder. */
export const forms = [
  '(inform\n  :sender (agent-identifier :name porter)\n  :receiver (set (agent-identifier :name nurse))\n  :content\n    "door (front, open)"\n  :language Prolog)',
  '(request :sender (agent-identifier :name a) :receiver (agent-identifier :name b) :content "((action (agent-identifier :name b) (inform :content \\"(say \\\\"hi\\\\")\\")))" :reply-with (order 7) :reply-by +00000000T000500000)',
  '(SUBSCRIBE\n :sender  ( agent-identifier :name "ann@10.0.0.2:1099/JADE"  :addresses (sequence http://desk:7778/acc ) :X-team blue)\n :receiver  (set ( agent-identifier :name waypost@site :resolvers (sequence ( agent-identifier :name ams@site ) )) )\n :content  "door/#" \n :reply-with  R1_0  :language  mqtt-filter  :reply-by  20310101T080000000Z\n :protocol  fipa-subscribe\n :conversation-id  "17 a" :X-note 1.5e3 )',
  '(INFORM\n:X-JADE-Encoding Base64\n :content  "AP8Q" \n)',
  '(cfp :Content #7"é) "(\\ :CONVERSATION-ID -4)',
]
