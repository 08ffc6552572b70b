import type { Connection } from './connection.ts'
import type { Greeting } from './control-messages.ts'

const GREETING_MS = 10_000

interface HandshakeSteps {
  /** Hears the greeting, and says whether this end decides to keep the link. Exactly one end does. */
  greeted(greeting: Greeting): boolean
  /** Why the connection may not become a link. It is asked again at the last moment. */
  objection(greeting: Greeting, deciding: boolean): string | undefined
  agreed(greeting: Greeting): void
}

/**
 * Both ends greet. The one that does not decide says `ready`, and the other answers `ready` or closes. So when two
 * gateways dial each other at once, one of them alone chooses the connection that stays.
 */
export function shakeHands(connection: Connection, own: Greeting, steps: HandshakeSteps): void {
  const timer = setTimeout(() => connection.close(`no greeting within ${GREETING_MS / 1000} s`), GREETING_MS)
  connection.onEnd(() => clearTimeout(timer))
  let other: Greeting | undefined
  let decides = false
  const check = (greeting: Greeting, deciding: boolean): void => {
    const objection = steps.objection(greeting, deciding)
    if (objection !== undefined) throw new Error(objection)
  }
  const outOfTurn = (): never => {
    throw new Error('the greetings did not come first')
  }
  connection.events = {
    message: outOfTurn,
    signal(signal): void {
      if (signal.type === 'greeting' && !other) {
        other = signal
        decides = steps.greeted(other)
        check(other, false)
        if (!decides) connection.signal({ type: 'ready' })
      } else if (signal.type === 'ready' && other) {
        check(other, decides)
        clearTimeout(timer)
        if (decides) connection.signal({ type: 'ready' })
        connection.allowFullFrames()
        steps.agreed(other)
      } else outOfTurn()
    },
  }
  connection.signal(own)
}
