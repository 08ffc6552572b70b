import { serveAgent } from '../gateway/agents/event-service.ts'
import type { Clock } from '../gateway/base/clock.ts'
import type { Logger } from '../gateway/base/logger.ts'
import { Core, type CoreSettings } from '../gateway/broker/core.ts'
import { originOf } from '../gateway/log/origin.ts'
import type { Dial } from '../gateway/overlay/backbone/cluster.ts'
import { STARTUP_MS } from '../gateway/overlay/links/startup-wait.ts'
import { relayTerms } from '../gateway/transport/relay-terms.ts'
import type { Random } from './random.ts'
import { type NewFolder, SimulatedDisk } from './simulated-disk.ts'
import { simulatedSandbox } from './simulated-sandbox.ts'
import type { Timeline } from './timeline.ts'
import type { WebhookReceiver } from './webhook-receiver.ts'

const START_OF_TIME_MS = Date.UTC(2026, 0, 1)

export interface LogLine {
  atMs: number
  gateway: string
  level: keyof Logger
  message: string
}

/** The production core on a simulated clock and disk. */
export class SimulatedGateway {
  /** Absent while it is dead. */
  core: Core | undefined
  clock: Clock | undefined
  disk: SimulatedDisk
  wallOffsetMs = START_OF_TIME_MS
  /** Raise it for a start that follows a boot of the machine. */
  boots = 0
  relaying = true
  /** Told when it dies, so that its connections can end. */
  readonly mourners = new Set<() => void>()
  /** Told at each start. */
  readonly onStart = new Set<(core: Core) => void>()
  /** Its way to the cluster, used if its settings name one. */
  dial: Dial | undefined
  /** Set for as long as the process runs, which is also while it stops. */
  private endProcess: ((how: 'close' | 'cutPower') => void) | undefined
  private disks = 0
  private isReplacement = false
  private joinByMs = 0

  constructor(
    /** A change holds from the next start. */
    readonly settings: CoreSettings,
    private readonly timeline: Timeline,
    private readonly random: Random,
    private readonly syncMs: number,
    private readonly lines: LogLine[],
    private readonly newFolder: NewFolder,
    private readonly webhooks: WebhookReceiver,
  ) {
    this.disk = this.newDisk()
  }

  get name(): string {
    return this.settings.name
  }

  /** As the program does, a replacement lets clients in once it has heard from its site, or has waited in vain. */
  get listens(): boolean {
    if (this.core?.overlay.hasHeardFromSite) this.joinByMs = 0
    return this.core !== undefined && this.timeline.nowMs >= this.joinByMs
  }

  start(): void {
    if (this.core) return
    this.crash()
    this.joinByMs = this.isReplacement ? this.timeline.nowMs + STARTUP_MS : 0
    this.isReplacement = false
    const { timeline } = this
    const disk = this.disk.open()
    const { store, stored } = disk
    let alive = true
    const after = (delayMs: number, action: () => void): (() => void) =>
      timeline.after(delayMs, () => alive && action())
    const boot = String(this.boots)
    const clock: Clock = {
      wallMs: () => Math.floor(timeline.nowMs + this.wallOffsetMs),
      monotonicMs: disk.runningMs,
      uptime: () => ({ boot, ms: timeline.nowMs }),
      after,
      soon: (action) => void after(0, action),
    }
    const writer = (level: keyof Logger) => (message: string) => {
      this.lines.push({ atMs: timeline.nowMs, gateway: this.name, level, message })
    }
    const logger = { debug: writer('debug'), info: writer('info'), warn: writer('warn'), error: writer('error') }
    this.endProcess = (how): void => {
      alive = false
      disk[how]()
    }
    this.clock = clock
    this.core = new Core(this.settings, {
      store,
      stored,
      clock,
      logger,
      serveAgent,
      post: this.webhooks.postFrom(this.name, clock),
      loadSandbox: (done) => clock.soon(() => done(simulatedSandbox)),
    })
    if (this.relaying) this.core.overlay.startRelaying(relayTerms(this.core.registry, `${boot} ${timeline.nowMs}`))
    this.core.eraser.start((_, done) => clock.soon(done))
    for (const listener of this.onStart) listener(this.core)
    this.core.health.announce()
    if (this.dial && this.settings.overlay?.backbone) this.core.overlay.backbone.use(this.dial)
  }

  /** Loses whatever has not been synced. */
  crash(): void {
    this.exit('cutPower')
  }

  /** As by SIGTERM. One that is started again before it has finished is killed. */
  stop(): void {
    const { core } = this
    this.core = undefined
    core?.stop(() => this.exit('close'))
  }

  /** As when the card is flashed anew. */
  wipe(): void {
    this.crash()
    this.disk = this.newDisk()
    this.isReplacement = true
  }

  private exit(how: 'close' | 'cutPower'): void {
    this.endProcess?.(how)
    this.endProcess = undefined
    this.core = undefined
    for (const mourn of [...this.mourners]) mourn()
    this.mourners.clear()
  }

  private newDisk(): SimulatedDisk {
    const origin = originOf(this.name, String(this.disks++))
    const folder = this.newFolder(origin, this.random.between(0, 1e6))
    return new SimulatedDisk(origin, folder, this.timeline, this.random, this.syncMs)
  }
}
