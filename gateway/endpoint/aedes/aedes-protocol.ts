import type { Buffer } from 'node:buffer'
import type { Duplex } from 'node:stream'
import type { IConnackPacket, IConnectPacket } from 'mqtt-packet'
import { Queue } from '../../base/queue.ts'
import { Reason, Refusal } from '../../base/refusal.ts'
import { topicProblem } from '../../filters/topic.ts'
import type { Entry } from '../../log/entry.ts'
import type { Sent } from '../../sessions/connection.ts'
import type { Delivery } from '../../sessions/delivery/delivery.ts'
import type { Posting, Will } from '../../sessions/wills.ts'
import type { Subscriber } from '../control-packets.ts'
import { helloOf, Mqtt3 } from '../mqtt3.ts'
import type { Arrival, Passage } from '../protocol.ts'
import { Admission, connackError } from './admission.ts'
import type { AedesBroker, AedesClient, HookSubscription } from './aedes-shapes.ts'
import { clientStream } from './client-stream.ts'
import { ClientSubscriptions, requestOf } from './client-subscriptions.ts'
import { Forwarding } from './forwarding.ts'
import { type Callback, callHook, faultOf, guardListeners, type OnFault } from './guarded-calls.ts'
import { hookPacket, postingOf } from './hook-packets.ts'
import type { Plugin } from './plugin.ts'

/**
 * One connection to the aedes listener. aedes takes it through CONNECT and keeps its `client`. Messages and subscriptions
 * go from the hooks straight to the session: aedes would acknowledge before storing, and refuse some prefixes.
 */
export class AedesProtocol extends Mqtt3 {
  readonly admission: Admission
  readonly subscriber: Subscriber
  heldBytes = 0
  private readonly stream: Duplex
  private readonly client: AedesClient
  private readonly subscriptions: ClientSubscriptions
  private readonly forwarding: Forwarding
  /** Hooks may call back in any order, so packets take turns. */
  private readonly turns = new Queue<() => unknown>()
  private announced: Promise<unknown> = Promise.resolve()
  private hello: IConnectPacket | undefined
  private will: Will | undefined
  private isPresent = false
  private isClosed = false
  private isFailing = false
  private loginError: Error | undefined

  constructor(
    private readonly version: number,
    passage: Passage,
    arrival: Arrival,
    private readonly plugin: Plugin,
  ) {
    super(version, passage)
    this.admission = new Admission(plugin.broker, arrival.peer, () => this.isClosed)
    this.stream = clientStream(arrival, (error) => this.endedByAedes(error ?? this.loginError))
    const client = plugin.handle(this.stream, arrival.request)
    this.client = client
    this.subscriptions = new ClientSubscriptions(plugin, client, passage.client, this.onFault)
    this.forwarding = new Forwarding(plugin, client, passage, this.onFault)
    this.subscriber = {
      subscribe: (requests, done) => this.inTurn(() => this.subscriptions.subscribe(requests, done)),
      unsubscribe: (texts, done) => this.inTurn(() => this.subscriptions.unsubscribe(texts, done)),
    }
    plugin.connections.set(client, this)
    guardListeners(client, this.onFault)
    Object.assign(client, this.clientMethods(), { broker: this.brokerView() })
    client.once('connected', () => passage.connected(this.hello?.keepalive ?? 0))
  }

  override connect(frame: Buffer): void {
    if (this.plugin.aedes.closed) this.refuse(new Refusal(Reason.serverBusy, 'the module has closed aedes'))
    else if (this.version === 5)
      this.refuse(new Refusal(Reason.unsupportedVersion, 'the aedes listener serves MQTT 3.1 and 3.1.1, not 5'))
    else super.connect(frame)
  }

  override release(packetId: number): void {
    this.inTurn(() => super.release(packetId))
  }

  /** The gate waits only so long for the messages before a DISCONNECT, and a slow hook must not lose them. */
  override control(frame: Buffer): void {
    this.inTurn(() => super.control(frame))
  }

  override send(delivery: Delivery, topic: string, entry: Entry, duplicate: boolean): Sent {
    return this.forwarding.send(delivery, topic, entry.payload, duplicate)
  }

  onAcknowledgement(type: number, packetId: number): void {
    this.forwarding.acknowledged(type, packetId)
  }

  onPing(): void {
    this.plugin.aedes.emit('ping', { cmd: 'pingreq' }, this.client)
  }

  override close(refusal?: Refusal, withWill = false): void {
    const { client, plugin, will } = this
    const { session } = this.passage.client
    this.isClosed = true
    this.turns.takeAll()
    this.forwarding.close()
    this.subscriptions.close(this.hello?.clean === true)
    if (will && withWill && session && !(plugin.broker.intake.prepare(session, will.posting) instanceof Refusal))
      void this.announced.then(() => plugin.announce(will.posting, client))
    if (this.stream.destroyed) return
    if (refusal?.reason === Reason.keepAliveTimeout && session) plugin.aedes.emit('keepaliveTimeout', client)
    if (!refusal || refusal.reason === Reason.takenOver || refusal.reason === Reason.shuttingDown) client.close()
    else client.emit('error', new Error(refusal.message))
  }

  /** Closing waits for the end of the turn, since a fault may come in the middle of a delivery. */
  readonly onFault: OnFault = (fault) => {
    // Before it has a session, a client shares its warnings with its address, so a wrong password could hide this one.
    if (this.isClosed || !this.passage.client.session) this.plugin.warn(fault)
    if (!this.isClosed && !this.isFailing) queueMicrotask(() => this.fail(fault))
    this.isFailing = true
  }

  protected override admit(_packet: IConnectPacket, frame: Buffer): void {
    this.stream.push(frame)
  }

  protected override take(asked: Posting, packetId: number): void {
    this.heldBytes += asked.payload.length
    this.inTurn(async () => {
      const verdict = await this.authorize(asked, packetId)
      this.heldBytes -= asked.payload.length
      if (verdict instanceof Error) throw verdict
      const { session } = this.passage.client
      if (!session || this.isFailing) return
      // The client is owed the answer to the QoS that it chose, so a hook can raise that but not lower it.
      const posting = { ...verdict, qos: asked.qos === 0 && verdict.qos > 0 ? 1 : asked.qos } as const
      const isRepeat = asked.qos === 2 && session.inbound.has(packetId)
      const taken = new Promise((resolve) => super.take(posting, packetId, asked.qos, resolve))
      this.announced = Promise.all([taken, this.announced]).then(async ([refusal]) => {
        const error = refusal || isRepeat ? undefined : await this.plugin.announce(posting, this.client, packetId)
        if (error) this.fail(error)
      })
      if (this.plugin.hasOwn('published')) await this.announced
    })
  }

  private inTurn(turn: () => unknown): void {
    this.turns.push(turn)
    if (this.turns.length === 1) this.takeTurns().catch((error: Error) => this.fail(error))
  }

  private async takeTurns(): Promise<void> {
    for (let turn = this.turns.at(0); turn && !this.isClosed && !this.isFailing; turn = this.turns.at(0)) {
      await turn()
      this.turns.shift()
    }
  }

  private async authorize(posting: Posting, packetId: number): Promise<Posting | Error> {
    const { aedes, broker } = this.plugin
    const packet = hookPacket(posting, packetId)
    const { error } = await callHook<void>(
      'authorizePublish',
      (done) => aedes.authorizePublish(this.client, packet, done),
      this.onFault,
    )
    try {
      return error ?? postingOf(packet, broker.limits.packetSize)
    } catch (thrown) {
      return faultOf('authorizePublish', thrown)
    }
  }

  private fail(error: Error): void {
    if (!this.isClosed) this.client.emit('error', error)
  }

  private endedByAedes(error: Error | undefined): void {
    if (error) this.passage.fail(new Refusal(Reason.notAuthorized, error.message || 'the module has refused it'))
    else this.passage.disconnected(true)
  }

  /** The instance as aedes's own client code sees it, with the gateway's steps around the module's hooks. */
  private brokerView(): AedesBroker {
    const { aedes } = this.plugin
    const steps: Partial<AedesBroker> = {
      preConnect: (client, packet, done) => this.preConnect(client, packet, done),
      authenticate: async (_client, username, password, done) => {
        const error = await this.logIn(username, password).catch((thrown: Error) => thrown)
        this.loginError = error
        done(error, !error)
      },
      emit: (event, ...args) => {
        if (event === 'connackSent') this.sendConnack(args[0])
        return aedes.emit(event, ...args)
      },
    }
    return new Proxy(aedes, {
      get: (_, key) => (Object.hasOwn(steps, key) ? steps[key as keyof AedesBroker] : Reflect.get(aedes, key)),
    })
  }

  private async preConnect(client: AedesClient, packet: IConnectPacket, done: Callback<boolean>): Promise<void> {
    const { error, value } = await callHook<boolean>(
      'preConnect',
      (callback) => this.plugin.aedes.preConnect(client, packet, callback),
      this.onFault,
    )
    if (this.isClosed || this.isFailing) return
    this.hello = packet
    // aedes would throw outside any guard.
    if (typeof packet.clientId !== 'string') this.onFault(faultOf('preConnect', 'clientId must be a string'))
    else if (error || value === true) done(error, value)
    // aedes would leave the connection open and silent.
    else this.passage.fail(new Refusal(Reason.notAuthorized, 'preConnect has refused it'))
  }

  /** Resolves with the error for CONNACK, if there is one. */
  private async logIn(username: string | undefined, password: Buffer | undefined): Promise<Error | undefined> {
    const { client, plugin, passage } = this
    const packet = this.hello as IConnectPacket
    // The gateway publishes wills. aedes would do so again, and on a takeover.
    client._will = null
    const { error, value } = await callHook<boolean>(
      'authenticate',
      (done) => plugin.aedes.authenticate(client, username, password, done),
      this.onFault,
    )
    if (error || !value) return error ?? new Error('not authorized')
    const user = this.admission.loginOf(client, username)
    if (user instanceof Refusal) return connackError(user)
    const hello = helloOf({ ...packet, clientId: packet.clientId === '' && !packet.clean ? '' : client.id })
    this.will = hello.will && (await this.authorizeWill(hello.will))
    if (this.isClosed || this.isFailing) return new Error('connection closed')
    const outcome = await new Promise<Refusal | { present: boolean }>((resolve) =>
      passage.client.connect({ ...hello, will: this.will, admitted: { user } }, resolve),
    )
    if (outcome instanceof Refusal) return connackError(outcome)
    this.isPresent = outcome.present
    await this.subscriptions.restore()
    return undefined
  }

  /** It is judged now, since it may be published after a crash or by another gateway, where no hook can be asked. */
  private async authorizeWill(will: Will): Promise<Will | undefined> {
    // The gateway refuses the connection for that.
    if (topicProblem(will.posting.topic)) return will
    const posting = await this.authorize(will.posting, 0)
    if (!(posting instanceof Error)) return { ...will, posting }
    this.passage.client.warn('will', `has no will, since authorizePublish has refused it: ${posting.message}`)
    return undefined
  }

  private sendConnack(connack: IConnackPacket): void {
    // The gate watches the keep-alive, and aedes sees no further packet.
    clearTimeout(this.client._keepaliveTimer ?? undefined)
    connack.sessionPresent = connack.returnCode === 0 && this.isPresent && this.version === 4
    if (!this.isClosed) this.answer(connack)
  }

  private clientMethods(): Record<string, (...args: never[]) => void> {
    const { plugin, forwarding, subscriptions } = this
    const subscribe = async (given: { subscriptions?: unknown; messageId?: number }): Promise<void> => {
      const listed = [given.subscriptions ?? given].flat() as HookSubscription[]
      const requests = listed.map((each) => ({ ...requestOf(each), retained: 'always' }) as const)
      await subscriptions.subscribe(requests, (outcomes) => {
        const granted = outcomes.map((outcome) => (outcome instanceof Refusal ? this.failureCode() : outcome))
        if (given.messageId) this.answer({ cmd: 'suback', messageId: given.messageId, granted })
      })
    }
    const unsubscribe = async (given: { unsubscriptions?: unknown; messageId?: number }): Promise<void> => {
      const listed = [given.unsubscriptions ?? given].flat() as (string | HookSubscription)[]
      const texts = listed.map((each) => (typeof each === 'string' ? each : requestOf(each).text))
      await subscriptions.unsubscribe(texts, () => {
        if (given.messageId) this.answer({ cmd: 'unsuback', messageId: given.messageId, granted: [] })
      })
    }
    return {
      publish: (packet, done) => plugin.answer('client.publish', forwarding.publish(packet), done),
      subscribe: (given, done) => plugin.answer('client.subscribe', subscribe(given), done),
      unsubscribe: (given, done) => plugin.answer('client.unsubscribe', unsubscribe(given), done),
      emptyOutgoingQueue: (done) => plugin.answer('client.emptyOutgoingQueue', forwarding.empty(), done),
    }
  }
}
