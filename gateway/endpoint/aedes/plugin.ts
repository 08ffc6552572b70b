import { existsSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { createRequire } from 'node:module'
import type { Duplex } from 'node:stream'
import { pathToFileURL } from 'node:url'
import { Aedes } from 'aedes'
import { Refusal } from '../../base/refusal.ts'
import { type Broker, MAX_CLIENT_ID_LENGTH } from '../../broker/client.ts'
import { OWN_SESSION_PREFIX } from '../../sessions/own-sessions.ts'
import type { Posting } from '../../sessions/wills.ts'
import { admittedUserName } from '../../site/users/admitted-users.ts'
import type { Arrival, Passage, Protocol } from '../protocol.ts'
import { AedesProtocol } from './aedes-protocol.ts'
import type { AedesBroker, AedesClient } from './aedes-shapes.ts'
import { type Callback, callHook, guarded, guardListeners, type HookFault } from './guarded-calls.ts'
import { hookPacket, postingOf } from './hook-packets.ts'
import { type Deliver, ModuleSubscriptions } from './module-subscriptions.ts'

const HOOKS = [
  'preConnect',
  'authenticate',
  'authorizePublish',
  'authorizeSubscribe',
  'authorizeForward',
  'published',
] as const
const START_TIMEOUT_MS = 30_000
/** The module runs inside the gateway, so nothing is kept from it. */
const MODULE = { id: `${OWN_SESSION_PREFIX}aedes`, user: admittedUserName('admin', '$module') }

// aedes has its own copy of mqtt-packet, whose first CONNACK would keep a buffer for each of 65,536 numbers.
createRequire(createRequire(import.meta.url).resolve('aedes'))('mqtt-packet').writeToStream.cacheNumbers = false

/** The module cannot be used. The message is one line that says why. */
export class ModuleError extends Error {}

/** An aedes instance and the user's module. aedes keeps the clients, hooks and events; the gateway keeps the messages. */
export class Plugin {
  readonly aedes = new Aedes({ maxClientsIdLength: MAX_CLIENT_ID_LENGTH }) as unknown as AedesBroker
  readonly connections = new WeakMap<object, AedesProtocol>()
  readonly handle = this.aedes.handle
  /** Takes a connection from a server of the module's own. The endpoint sets it once it is open. */
  onStream = (stream: Duplex, _request?: IncomingMessage): void => void stream.destroy()
  private readonly defaults = { ...this.aedes }
  private readonly subscriptions: ModuleSubscriptions
  /** Keeps the module's messages in order while they wait for room in the log. */
  private entered = Promise.resolve()

  constructor(readonly broker: Broker) {
    const { aedes } = this
    const subscriptions = new ModuleSubscriptions(broker, MODULE.user, this.warn)
    this.subscriptions = subscriptions
    guardListeners(aedes, (fault, args) => this.blame(fault, args))
    aedes.once('closed', () => subscriptions.close())
    aedes.authenticate = (client, username, password, done) => {
      const connection = this.connections.get(client)
      if (connection)
        guarded('authenticate', () => connection.admission.byLogins(username, password, done), connection.onFault)
    }
    Object.assign(aedes, {
      publish: (packet: unknown, ...rest: unknown[]) => this.answer('aedes.publish', this.publish(packet), rest.at(-1)),
      subscribe: (filter: string, deliver: Deliver, done: unknown) =>
        this.answer('aedes.subscribe', subscriptions.add(filter, deliver), done),
      unsubscribe: (filter: string, deliver: Deliver, done: unknown) =>
        this.answer('aedes.unsubscribe', subscriptions.remove(filter, deliver), done),
      handle: (stream: Duplex, request?: IncomingMessage) => this.onStream(stream, request),
    })
  }

  /** Throws `ModuleError`. */
  async start(file: string | undefined): Promise<void> {
    await this.aedes.listen()
    if (file === undefined) return
    let timer: NodeJS.Timeout | undefined
    const late = new Promise((_, reject) => {
      timer = setTimeout(reject, START_TIMEOUT_MS, new ModuleError(`did not start in ${START_TIMEOUT_MS / 1000} s.`))
    })
    await Promise.race([this.load(file), late]).finally(() => clearTimeout(timer))
  }

  protocolFor(version: number, passage: Passage, arrival: Arrival): Protocol {
    return new AedesProtocol(version, passage, arrival, this)
  }

  hasOwn(hook: 'authorizeForward' | 'published'): boolean {
    return this.aedes[hook] !== this.defaults[hook]
  }

  /** Tells the module of a message that the gateway has taken. Resolves with the error of its `published`. */
  async announce(posting: Posting, client: AedesClient | null, packetId = 0): Promise<Error | undefined> {
    const { aedes } = this
    if (!this.hasOwn('published') && aedes.listenerCount('publish') === 0) return undefined
    const packet = hookPacket(posting, packetId)
    const verdict = callHook<void>(
      'published',
      (done) => aedes.published(packet, client, done),
      (fault) => this.blame(fault, [client]),
    )
    aedes.emit('publish', packet, client)
    return (await verdict).error
  }

  /** Gives the outcome of a method to the module's callback, or else to the log. */
  answer(method: string, work: Promise<unknown>, callback: unknown): void {
    const finish: Callback<void> = (error) => {
      if (typeof callback === 'function') guarded(`callback of ${method}`, () => callback(error), this.warn)
      if (error) this.broker.warnings.warn(method, `${method} has failed: ${error.message}`)
    }
    work.then(() => finish(), finish)
  }

  /** Publishes on one of aedes's `$SYS` topics. */
  report(topic: string, body: unknown): void {
    const packet = { topic: `$SYS/${this.aedes.id}/${topic}`, payload: JSON.stringify(body) }
    this.answer('aedes.publish', this.publish(packet), undefined)
  }

  close(): Promise<void> {
    return new Promise((resolve) => this.aedes.close(resolve))
  }

  private async load(file: string): Promise<void> {
    if (!existsSync(file)) throw new ModuleError('does not exist.')
    const failed =
      (what: string) =>
      (thrown: unknown): never => {
        const line = thrown instanceof Error && thrown.stack?.match(/\/([^/\s]+:\d+):\d+\)?$/m)?.[1]
        const isOwnLine = line && file.endsWith(line.replace(/:\d+$/, ''))
        const advice = thrown instanceof SyntaxError ? ` For the line, run: node --check ${file}` : ''
        throw new ModuleError(`${what}: ${String(thrown)}${isOwnLine ? ` (${line})` : ''}.${advice}`)
      }
    const { default: setUp } = await import(pathToFileURL(file).href).catch(failed('cannot be loaded'))
    if (typeof setUp !== 'function') throw new ModuleError('must export a function: export default (aedes) => { … }')
    await (async () => setUp(this.aedes))().catch(failed('failed to start'))
    const wrong = HOOKS.find((hook) => typeof this.aedes[hook] !== 'function')
    if (wrong) throw new ModuleError(`has set aedes.${wrong} to something that is not a function.`)
    // A misspelt hook would leave open what it was meant to guard.
    const meant = (key: string): string | undefined =>
      HOOKS.find((hook) => hook !== key && hook.toLowerCase() === key.toLowerCase().replace('ise', 'ize'))
    const misspelt = Object.keys(this.aedes).find(meant)
    if (misspelt) throw new ModuleError(`has set aedes.${misspelt}. Did you mean aedes.${meant(misspelt)}?`)
    await this.subscriptions.settled
  }

  private async publish(packet: unknown): Promise<void> {
    const { intake, limits, log, overlay } = this.broker
    const posting = postingOf(packet, limits.packetSize)
    if (this.aedes.closed) {
      if (posting.topic.startsWith('$SYS/')) return
      throw new Error('aedes is closed')
    }
    // In aedes, a subscription hears whatever is published after the call that makes it.
    const { settled } = this.subscriptions
    await new Promise<void>((resolve, reject) => {
      const enter = async (): Promise<void> => {
        await settled
        while (log.congested(posting.qos)) await new Promise<void>((relieved) => log.whenRelieved(relieved))
        const outcome = intake.take(MODULE, posting, () => overlay.secondCopies.second.whenCopied(resolve))
        if (outcome instanceof Refusal) reject(new Error(outcome.message))
        else if (outcome === 'done') resolve()
      }
      this.entered = this.entered.then(enter).catch(reject)
    })
    const error = await this.announce(posting, null)
    if (error) throw error
  }

  /** A fault costs the client that the call was about its connection. */
  private blame(fault: HookFault, args: unknown[]): void {
    const connection = args.map((arg) => this.connections.get(arg as object)).find(Boolean)
    if (connection) connection.onFault(fault)
    else this.warn(fault)
  }

  readonly warn = ({ message }: HookFault): void =>
    this.broker.warnings.warn(message.split(':', 1)[0] as string, `In aedes, ${message}`)
}
