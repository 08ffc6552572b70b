import type { Clock } from '../../base/clock.ts'
import type { Channel, Mesh } from './mesh.ts'

const MAX_PENDING = 10_000

type RpcMessage<Question, Answer> = { id: number; question: Question } | { id: number; answer: Answer | undefined }

/** Questions of one kind between the members of a site. Both are plain data. */
export class MeshRpc<Question, Answer> {
  private readonly channel: Channel<RpcMessage<Question, Answer>>
  private readonly pending = new Map<number, { member: string; finish(answer?: Answer): void }>()
  private readonly unlinks = new Map<string, number>()
  private lastId = 0

  constructor(
    name: string,
    private readonly mesh: Mesh,
    private readonly clock: Clock,
    private readonly answer: (question: Question, reply: (answer?: Answer) => void) => void,
  ) {
    this.channel = mesh.channel(name, (message, from) => {
      const { id } = message
      const asked = this.pending.get(id)
      if ('question' in message) this.serve(from, id, message.question)
      else if (asked?.member === from) asked.finish(message.answer)
    })
    mesh.onUnlink((member) => {
      this.unlinks.set(member, (this.unlinks.get(member) ?? 0) + 1)
      for (const asked of [...this.pending.values()]) if (asked.member === member) asked.finish()
    })
  }

  /** `member` may be this one. `done` runs once and later, with nothing if no answer came. */
  ask(member: string, question: Question, timeoutMs: number, done: (answer?: Answer) => void): void {
    const { mesh, clock } = this
    if (this.pending.size >= MAX_PENDING || (member !== mesh.self && !mesh.linked().includes(member))) {
      clock.soon(done)
      return
    }
    const id = ++this.lastId
    const finish = (answer?: Answer): void => {
      cancel()
      if (this.pending.delete(id)) done(answer)
    }
    const cancel = clock.after(timeoutMs, finish)
    this.pending.set(id, { member, finish })
    if (member === mesh.self) clock.soon(() => this.answer(question, finish))
    else this.channel.send(member, { id, question })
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
