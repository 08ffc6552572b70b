import type { Clock } from '../../base/clock.ts'
import { PendingRequests } from '../../base/pending-requests.ts'
import type { Channel, Mesh } from './mesh.ts'

const MAX_PENDING = 10_000

type RpcMessage<Question, Answer> = { id: number; question: Question } | { id: number; answer: Answer | undefined }

/** Questions of one kind between the members of a site. Both are plain data. */
export class MeshRpc<Question, Answer> {
  private readonly channel: Channel<RpcMessage<Question, Answer>>
  private readonly pending: PendingRequests<number, { member: string }, Answer>
  /** How often each member's link has closed. */
  private readonly unlinks = new Map<string, number>()

  constructor(
    name: string,
    private readonly mesh: Mesh,
    private readonly clock: Clock,
    private readonly answer: (question: Question, reply: (answer?: Answer) => void) => void,
  ) {
    this.pending = PendingRequests.numbered(clock)
    this.channel = mesh.channel(name, (message, from) => {
      const { id } = message
      if ('question' in message) this.serve(from, id, message.question)
      else this.pending.answer(id, message.answer, ({ member }) => member === from)
    })
    mesh.onUnlink((member) => {
      this.unlinks.set(member, (this.unlinks.get(member) ?? 0) + 1)
      this.pending.endWhere((request) => request.member === member)
    })
  }

  /** `member` may be this one. `done` runs once and later, with nothing if no answer came. */
  ask(member: string, question: Question, timeoutMs: number, done: (answer?: Answer) => void): void {
    const { mesh, clock } = this
    if (this.pending.size >= MAX_PENDING || (member !== mesh.self && !mesh.linked().includes(member))) {
      clock.soon(done)
      return
    }
    const send = (id: number): void => {
      if (member !== mesh.self) this.channel.send(member, { id, question })
      else clock.soon(() => this.answer(question, (answer) => this.pending.answer(id, answer, () => true)))
    }
    this.pending.start({ request: { member }, timeoutMs, send, done })
  }

  /** Asks this member and every linked one. Those that do not answer are left out. */
  askAll(question: Question, timeoutMs: number, done: (answers: Map<string, Answer>) => void): void {
    const members = [this.mesh.self, ...this.mesh.linked()]
    const answers = new Map<string, Answer>()
    let left = members.length
    for (const member of members) {
      this.ask(member, question, timeoutMs, (answer) => {
        if (answer !== undefined) answers.set(member, answer)
        if (--left === 0) done(answers)
      })
    }
  }

  /** A member that has linked anew may have restarted, and be using the same id for another question. */
  private serve(member: string, id: number, question: Question): void {
    const unlinks = this.unlinks.get(member)
    this.answer(question, (answer) => {
      if (this.unlinks.get(member) === unlinks) this.channel.send(member, { id, answer })
    })
  }
}
