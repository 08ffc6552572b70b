import { CONSOLE_VISITS, type SavedVisit } from '../auth/console-visit.ts'
import { Logins } from '../auth/logins.ts'
import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import type { Quota } from '../base/quota.ts'
import { quote, Refusal } from '../base/refusal.ts'
import { ThrottledWarnings } from '../base/throttled-warnings.ts'
import { Devices } from '../devices/devices.ts'
import { Pairing } from '../devices/pairing/pairing.ts'
import { RadioTopics } from '../devices/receivers/radio-topics.ts'
import type { BufferLimits } from '../feeds/feed.ts'
import { Feeds } from '../feeds/feeds.ts'
import type { Gap } from '../feeds/gap.ts'
import { type Frontier, joined } from '../log/frontier.ts'
import { Journal } from '../log/journal.ts'
import { Log } from '../log/log.ts'
import type { Publication } from '../log/publication.ts'
import { type HistoryLimits, type Pins, Retention } from '../log/retention.ts'
import type { Store, Stored } from '../log/store.ts'
import { StoredRecords } from '../log/stored-records.ts'
import { TrueTimes } from '../log/true-times.ts'
import type { CopyHolders } from '../overlay/copies/copy-holders.ts'
import type { RoutingStrategy } from '../overlay/links/link.ts'
import { Network } from '../overlay/links/network.ts'
import { savedHeads } from '../overlay/links/routes.ts'
import { replicateCorrections } from '../overlay/mesh/corrections-table.ts'
import { Mesh } from '../overlay/mesh/mesh.ts'
import { Overlay } from '../overlay/overlay.ts'
import type { OverlayPorts } from '../overlay/ports.ts'
import { OverlayUpstream } from '../overlay/routing/overlay-upstream.ts'
import type { Location } from '../places/location.ts'
import { ActiveSubscriptions } from '../rules/active/active-subscriptions.ts'
import type { LoadSandbox } from '../rules/active/sandbox.ts'
import { ClientRules } from '../rules/client-rules.ts'
import { Rules } from '../rules/rules.ts'
import { Submissions } from '../rules/submissions.ts'
import type { PostWebhook } from '../rules/webhooks/caller.ts'
import { type Identity, isSameClient } from '../sessions/identity.ts'
import { Retained } from '../sessions/retained.ts'
import type { SessionWatcher } from '../sessions/session.ts'
import type { SessionEnvironment } from '../sessions/session-environment.ts'
import { Sessions } from '../sessions/sessions.ts'
import { ShareGroups } from '../sessions/share-groups.ts'
import { type Posting, Wills } from '../sessions/wills.ts'
import { type BackboneSettings, SiteBackboneTerms } from '../site/gateways/backbone-terms.ts'
import { forgetRemovedGateways } from '../site/gateways/removals.ts'
import { type UplinkSettings, uplinkPolicy } from '../site/gateways/uplink-policy.ts'
import { REGISTRY, Registry } from '../site/registry/registry.ts'
import { replicateRegistry } from '../site/registry/registry-table.ts'
import type { SiteDefinition } from '../site/site-definition.ts'
import { Access } from '../site/users/access.ts'
import { migrateIds } from '../site/users/migrate-ids.ts'
import { enforceUserChanges } from '../site/users/user-sessions.ts'
import { SurveyListener } from '../tracking/survey-listener.ts'
import { Tracker } from '../tracking/tracker.ts'
import { Transactions } from '../transactions/transactions.ts'
import type { ServeAgent } from './agent-requests.ts'
import type { Broker } from './client.ts'
import { eraserOf } from './erasure/core-eraser.ts'
import type { Eraser } from './erasure/eraser.ts'
import { type Figures, Health } from './health.ts'
import { IdNotices } from './id-notices.ts'
import { Intake } from './intake.ts'
import { type Limits, logBytes } from './limits.ts'
import { PassedOver } from './passed-over.ts'
import { followSmallestMember, type Quotas, quotaFigures, quotasFor } from './quotas.ts'
import { describeCandidate } from './scope-candidates.ts'
import { watchAlertSteps } from './site-checks/alert-problems.ts'
import { reportSiteProblems } from './site-checks/site-health.ts'
import { SiteTracking } from './site-tracking.ts'

/** Long enough for what a commit has held to go through feeds, rules and links. */
const QUIET_MS = 10
const utf8 = new TextEncoder()

export interface CoreSettings extends UplinkSettings {
  overlay?: BackboneSettings['overlay']
  buffers: BufferLimits
  history: HistoryLimits
  limits: Limits
  site?: SiteDefinition | undefined
  strategy?: RoutingStrategy | undefined
  tailBytes?: number | undefined
  /** Makes every table keep at most this many tombstones that no peer needs. */
  recentTombstones?: number | undefined
}

interface CorePorts {
  store: Store
  stored: Stored
  clock: Clock
  logger: Logger
  /** Without it, calls to webhooks only wait. */
  post?: PostWebhook | undefined
  /** Without it, ACL messages go unanswered. */
  serveAgent?: ServeAgent
  /** Without it, so do the inputs of active subscriptions. */
  loadSandbox?: LoadSandbox | undefined
}

/** Everything that decides, wired together. It reaches the world through its ports alone. */
export class Core implements Broker {
  readonly name: string
  readonly limits: Limits
  readonly quotas: Quotas
  readonly clock: Clock
  readonly logger: Logger
  readonly warnings: ThrottledWarnings
  readonly passedOver: PassedOver
  readonly serveAgent: ServeAgent
  readonly journal: Journal
  readonly log: Log
  readonly retained: Retained
  readonly feeds: Feeds
  readonly registry: Registry
  readonly access: Access
  readonly logins: Logins
  readonly savedVisits: [digest: string, visit: SavedVisit][]
  readonly idNotices: IdNotices
  readonly mesh: Mesh
  readonly tracker: Tracker
  readonly surveyListener: SurveyListener
  readonly radioTopics: RadioTopics
  readonly devices: Devices
  readonly pairing: Pairing
  readonly eraser: Eraser
  readonly intake: Intake
  readonly sessions: Sessions
  readonly transactions: Transactions
  readonly retention: Retention
  readonly trueTimes: TrueTimes
  readonly network: Network
  readonly copyHolders: CopyHolders
  readonly overlay: Overlay
  readonly health: Health
  readonly rules: Rules
  readonly clientRules: ClientRules
  readonly active: ActiveSubscriptions
  readonly submissions: Submissions
  private readonly tracking: SiteTracking

  constructor(settings: CoreSettings, { store, stored, clock, logger, serveAgent, post, loadSandbox }: CorePorts) {
    const { name, limits } = settings
    const records = new StoredRecords(stored.records)
    const { publish } = this
    this.name = name
    this.limits = limits
    const quotas = quotasFor(limits)
    this.quotas = quotas
    this.clock = clock
    this.logger = logger
    this.serveAgent = serveAgent ?? ((request): void => request.done())
    this.warnings = new ThrottledWarnings(logger, clock)
    this.passedOver = new PassedOver(clock, this.warnings)
    this.health = new Health(name, clock, logger, publish)
    const journal: Journal = new Journal(store, clock, logger, () => {
      this.health.changed()
      // Not from inside the journal, and after what the failing commit held has left for the other members.
      clock.after(QUIET_MS, () => {
        mesh.setDiskFailing(journal.problem !== undefined)
        if (journal.problem !== undefined) this.overlay.copies.diskFailed()
      })
    })
    this.journal = journal
    const heads = { ...stored.heads, ...savedHeads(records) }
    this.log = new Log(store, { ...stored, heads }, journal, clock, settings.tailBytes, logBytes(limits))
    this.retained = new Retained(
      this.log,
      journal,
      clock,
      quotas.retainedSize,
      (origin) => network.isInSite(origin),
      records,
    )
    this.retained.events.on('uncopied', () => this.warnOfUncopied(quotas.retainedSize))
    this.feeds = new Feeds(this.log, settings.buffers, limits.backlogSize, clock, () => upstream)
    const pins: Pins = {
      pinned: (...range) => this.overlay.secondCopies.pins.pinned(...range),
      releasedWithin: (frontier) => this.overlay.secondCopies.pins.releasedWithin(frontier),
      sweeping: (...range) => this.feeds.sweeping(...range),
    }
    this.retention = new Retention(settings.history, this.log, journal, pins, clock, records)
    this.trueTimes = new TrueTimes(this.log, journal, clock, records)

    const registry = new Registry({
      gateway: name,
      clock,
      stored: records.all(REGISTRY),
      save: (key, value) => journal.save(REGISTRY, key, () => value),
    })
    this.registry = registry
    if (settings.site) registry.applySiteFile(settings.site)
    this.radioTopics = new RadioTopics(registry)
    const { isReport } = this.radioTopics
    const ports: OverlayPorts = {
      name,
      log: this.log,
      journal,
      feeds: this.feeds,
      retained: this.retained,
      quotas,
      onUncopied: (quota) => this.warnOfUncopied(quota),
      retention: this.retention,
      trueTimes: this.trueTimes,
      clock,
      logger,
      policy: uplinkPolicy(registry, settings, isReport),
      strategy: settings.strategy ?? 'advertising',
      onPassedOver: (...note) => this.passedOver.note(...note),
      onGap: (link, gap) => this.health.noteLinkGap(link, gap),
      onRetained: (entry) => this.tracking.takeRetained(entry),
    }
    const network: Network = new Network(ports, records)
    this.network = network
    const mesh: Mesh = new Mesh(name, network)
    const upstream: OverlayUpstream = new OverlayUpstream(ports, network, mesh, records)
    this.copyHolders = upstream.holders
    if (stored.mayHaveLost) upstream.kept.dropAll()
    this.mesh = mesh
    this.eraser = eraserOf(this)
    followSmallestMember(quotas, mesh)

    this.access = new Access(registry, (who) => describeCandidate(who, this), isReport)
    this.logins = new Logins(registry, clock)
    this.savedVisits = records.all(CONSOLE_VISITS)
    const forgetPassing = (topic: string): void => this.retained.forgetPassing(topic)
    this.tracker = new Tracker({ gateway: name, mesh, registry, clock, logger, publish, forgetPassing })
    this.surveyListener = new SurveyListener(mesh, clock)
    this.devices = new Devices(
      {
        mesh,
        registry,
        clock,
        logger,
        publish,
        onObservations: (observations) => {
          this.tracker.observe(observations)
          this.surveyListener.observe(observations)
        },
        locate: (object) => this.tracker.locate(object),
        lastLocation: (object) => this.tracker.lastLocation(object),
        locatePress: (device, copies) => this.tracker.locatePress(device, copies),
        complete: (location) => this.tracker.complete(location),
        isConnected: (client) => this.sessions.get(client)?.connection !== undefined,
        uniqueName: () => this.log.uniqueName(),
        retained: this.retained,
        journal,
      },
      records,
    )
    const hasSession = (client: Identity): boolean =>
      [this.sessions.get(client.id), ...this.overlay.directory.withId(client.id)].some(
        (each) => each && isSameClient(each, client),
      )
    this.submissions = new Submissions(registry, quotas.clientRulesSize)
    this.clientRules = new ClientRules({ ...this, gateway: name, hasSession })
    this.intake = new Intake(this)

    const { log, feeds, retained } = this
    const context = {
      log,
      journal,
      feeds,
      retained,
      clock,
      logger,
      quotas,
      environment: this.environment(),
      onGap: (client: Identity, gap: Gap) => this.health.noteGap(client, gap),
      onEnd: (client: Identity) => this.tracking.lifetimes.left(client),
      watcher: this.sessionWatcher(),
      past: upstream.history,
      transactions: () => this.transactions,
    }
    const wills = new Wills(
      journal,
      clock,
      (client, posting) => this.publishFor(client, posting, 'The will'),
      quotas.sessionsSize,
      records,
    )
    this.sessions = new Sessions({ ...context, shares: new ShareGroups(context) }, wills, {
      afterMs: settings.limits.absenceMs,
      onEnd: ({ id }, dropped) => {
        const waiting = `Messages that waited for it: ${dropped}.`
        logger.warn(`The session of client ${JSON.stringify(id)} has ended after limits.absence. ${waiting}`)
      },
    })
    this.overlay = new Overlay(
      {
        ...ports,
        network,
        upstream,
        mesh,
        sessions: this.sessions,
        recentTombstones: settings.recentTombstones,
        backboneTerms: new SiteBackboneTerms(registry, settings, isReport),
        publish,
        publishFor: (client, posting) => this.publishFor(client, posting, 'A message'),
        leaveTransactions: (client) => this.transactions.leaveSite(client),
        onChange: () => this.health.changed(),
      },
      records,
    )
    replicateCorrections(this.trueTimes, this.overlay.tables, network)
    // Before replication, which would take a migrated user of a restored backup for one that has just been written.
    migrateIds(registry, () => [...this.overlay.directory.living(), ...wills.orphans()])
    replicateRegistry(registry, this.overlay.tables, name, records)
    this.idNotices = new IdNotices(this)
    this.tracking = new SiteTracking(this)
    this.pairing = new Pairing(this)
    this.transactions = new Transactions({ ...this, policy: ports.policy, quota: quotas.sessionsSize }, records)
    this.sessions.restore(records)
    if (stored.mayHaveLost) for (const session of this.sessions.values()) session.gap({ cause: 'missing', count: 0 })
    enforceUserChanges(registry, this.sessions)
    this.tracking.followMoves()
    this.overlay.start()
    this.tracking.lifetimes.start()
    forgetRemovedGateways(registry, this.overlay, clock)
    const { tables } = this.overlay
    const { watermarks } = upstream
    const { access, warnings, sessions } = this
    const whereIs = (client: Identity): Location | undefined => this.tracker.locateClient(client)
    const heardBeforeStart = savedHeads(records)
    const unreliable = (): Frontier => joined(this.retention.expired, heardBeforeStart)
    this.rules = new Rules(
      {
        mesh,
        tables,
        quotas,
        log,
        logger,
        post,
        registry,
        access,
        journal,
        warnings,
        publish,
        clock,
        feeds,
        watermarks,
        unreliable,
        timeZone: () => registry.get('timeZone', 'site'),
        retained,
        sessions,
        network,
        devices: this.devices,
        whereIs,
        reportedMs: (client) => this.tracker.reportedMs(client),
        onMove: (listener) => this.tracker.onMove(listener),
        withDoubt: (body) => this.withDoubt(body),
      },
      records,
    )
    const exported = settings.overlay?.export
    this.active = new ActiveSubscriptions({ ...this, policy: ports.policy, exported, unreliable, loadSandbox }, records)
    this.eraser.resume()
    this.health.include(() => this.figures())
    const anonymous = settings.mqtt?.anonymous ?? 'always'
    const listeners = (): Identity[] => this.rules.alerts.listeners.all()
    reportSiteProblems(registry, this.health, watchAlertSteps({ registry, access, anonymous, listeners }))
  }

  readonly publish = (publication: Publication): void => {
    const {
      topic,
      body,
      qos,
      retain = false,
      volatile,
      urgent,
      durable,
      publisher = this.name,
      location,
      user,
    } = publication
    const payload = body instanceof Uint8Array ? body : utf8.encode(JSON.stringify(this.withDoubt(body)))
    const extras = volatile ? { volatile } : user === undefined ? undefined : { user }
    const draft = { topic, payload, qos, retain, publisher, location, extras }
    if (durable) this.log.appendDurably(draft)
    else this.log.append(draft)
    if (urgent) this.journal.flush()
  }

  /** Lets go of every client, and calls back once all is on disk. */
  stop(done: () => void): void {
    this.eraser.stop()
    this.transactions.stop()
    this.pairing.stop()
    this.devices.stop()
    this.tracker.stop()
    this.sessions.stop()
    this.tracking.lifetimes.stop()
    // The rules take their last inputs and tell the other members, while the links are still up.
    this.whenQuiet(() => {
      this.rules.stop()
      this.active.stop()
      this.whenQuiet(() => this.finishStopping(done))
    })
  }

  /** Once what waits for the disk has been committed, and has had its turn with feeds and links. */
  private whenQuiet(action: () => void): void {
    this.journal.whenSettled(() => this.clock.after(QUIET_MS, action))
  }

  private finishStopping(done: () => void): void {
    // A client whose session was being fetched may have been let in since.
    this.sessions.stop()
    this.overlay.stop()
    this.feeds.stop()
    this.retention.stop()
    this.feeds.checkpoint()
    this.journal.drain(() => {
      this.health.stop()
      done()
    })
  }

  private withDoubt(body: unknown): unknown {
    const isDated = typeof body === 'object' && body !== null && 'time' in body
    return isDated && this.clock.isUncertain?.() ? { ...body, timeUncertain: true } : body
  }

  /** The sessions are made first, since the overlay needs them. */
  private sessionWatcher(): SessionWatcher {
    return {
      connected: (session, cleanStart) => {
        this.tracking.lifetimes.connected(session, session.persistent && !cleanStart)
        if (cleanStart) this.transactions.sessionReplaced(session)
        this.overlay.sessionWatcher.connected(session, cleanStart)
      },
      changed: (session) => this.overlay.sessionWatcher.changed(session),
      ended: (session) => {
        this.tracking.lifetimes.ended(session)
        this.clientRules.sessionEnded(session)
        this.transactions.sessionEnded(session)
        this.overlay.sessionWatcher.ended(session)
      },
    }
  }

  private environment(): SessionEnvironment {
    return {
      places: () => this.registry.places,
      locate: (client, object) => {
        if (object === undefined) return this.tracker.whereIs(client)
        return this.access.mayFollow(client, object) ? this.tracker.locate(object) : undefined
      },
      isLocatedByGateway: (client) => this.tracker.locateClient(client) === undefined,
      watch: (object) => this.tracking.watch(object),
      incarnationOf: (user) => this.registry.get('users', user)?.incarnation,
      mayRead: (client, topic) => this.access.mayRead(client, topic),
    }
  }

  /** For a client that is not there to be answered. */
  private publishFor(client: Identity, posting: Posting, name: string): void {
    const outcome = this.intake.take(client, posting, () => {})
    if (!(outcome instanceof Refusal)) return
    const what = `${name} of client ${quote(client.id)} on ${quote(posting.topic)} was refused: ${outcome.message}`
    this.warnings.warn(`will ${client.id}`, what)
  }

  private warnOfUncopied({ name, ownLimit }: Quota): void {
    const limit = `the limit ${name} is ${ownLimit}`
    this.warnings.warn(`copies ${name}`, `Some of what other members hold is not copied to this gateway: ${limit}`)
  }

  private figures(): Figures {
    const sessions = [...this.sessions.values()]
    return {
      clients: sessions.filter((session) => session.connection).length,
      sessions: sessions.length,
      buffered: sessions.reduce((sum, session) => sum + session.feed.backlog.messages, 0),
      retained: { messages: this.retained.count, bytes: this.retained.bytes },
      limits: quotaFigures(this.quotas),
      historyBytes: this.retention.bytes,
      diskProblem: this.journal.problem,
      ...this.passedOver.figures(),
      ...this.rules.figures(),
      ...this.eraser.figures(),
      ...this.overlay.figures(),
    }
  }
}
