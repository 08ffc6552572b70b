import { join } from 'node:path'
import type { Adapter } from '../../adapters/adapter.ts'
import type { BleAdapter } from '../../adapters/ble/start-ble.ts'
import { handleBackupRequests } from '../admin/backup-requests.ts'
import { handleBadgeRequests } from '../admin/badge-requests.ts'
import { serveControl } from '../admin/control/control-socket.ts'
import { controlOf } from '../admin/gateway-control.ts'
import { handleHistoryRequests } from '../admin/history-requests.ts'
import type { Logger } from '../base/logger.ts'
import { Core } from '../broker/core.ts'
import type { Config } from '../config/load-config.ts'
import { loadSite } from '../config/load-site.ts'
import type { ConsoleServer } from '../console/server.ts'
import type { Plugin } from '../endpoint/aedes/plugin.ts'
import { Endpoint } from '../endpoint/endpoint.ts'
import type { Certificates } from '../endpoint/tls-handshakes.ts'
import { StoredRecords } from '../log/stored-records.ts'
import { Archive } from '../services/archive/archive.ts'
import { HistoryReader } from '../services/archive/history-reader.ts'
import { SiteArchives } from '../services/archive/site-archives.ts'
import { BadgeCalls } from '../services/badges/badge-calls.ts'
import type { IssuedCertificates } from '../services/certificates/issued-certificates.ts'
import { givenHosts, needsIssuedCertificate, ownHosts } from '../services/certificates/own-hosts.ts'
import { fileEraser } from '../services/erase-files.ts'
import type { Mdns } from '../services/mdns/mdns.ts'
import type { PlatformServer } from '../services/platforms/platform-server.ts'
import { postWebhook } from '../services/post-webhook.ts'
import { ReportReader } from '../services/reports/report-reader.ts'
import { loadSandbox } from '../services/sandbox/load-sandbox.ts'
import type { RunningLinks } from '../services/start-links.ts'
import { ARCHIVE_FILE, ArchiveStore } from '../store/archive/archive-store.ts'
import { SqliteStore } from '../store/sqlite-store.ts'
import { serveAgent } from './lazy-agents.ts'
import { joinSite, rejoin } from './rejoin.ts'
import { reloadSite, warnOfChangedSettings } from './reload.ts'
import { startAdapters } from './start-adapters.ts'
import { startConsole } from './start-console.ts'
import { SystemClock } from './system-clock.ts'

async function readCertificates({ mqtt: { tls } }: Config): Promise<Certificates | undefined> {
  return tls && (await import('../config/load-certificates.ts')).loadCertificates(tls)
}

/** For TLS listeners that have no files. */
async function issueCertificates(config: Config, core: Core): Promise<IssuedCertificates | undefined> {
  if (!needsIssuedCertificate(config)) {
    core.registry.remove('hosts', config.name)
    return undefined
  }
  const { IssuedCertificates } = await import('../services/certificates/issued-certificates.ts')
  return IssuedCertificates.start(core, { given: givenHosts(config), all: () => ownHosts(config) })
}

/** The core on a real disk, clock, network and hardware. */
export class RunningGateway {
  private stopping: Promise<void> | undefined

  private constructor(
    readonly core: Core,
    readonly badges: BadgeCalls,
    private readonly config: Config,
    private readonly store: SqliteStore,
    private readonly clock: SystemClock,
    private readonly endpoint: Endpoint,
    private readonly adapters: Map<string, Adapter>,
    private readonly links: RunningLinks | undefined,
    private readonly mdns: Mdns | undefined,
    private readonly closeControl: () => void,
    private readonly webConsole: ConsoleServer | undefined,
    private readonly archive: Archive,
    private readonly platforms: PlatformServer | undefined,
    private readonly plugin: Plugin | undefined,
  ) {}

  /** Throws `ConfigError`, `StoreError` or `ListenError`, leaving nothing running. */
  static async start(config: Config, logger: Logger): Promise<RunningGateway> {
    const { site, warnings = [] } = config.site === undefined ? {} : loadSite(config.site, config.overlay)
    for (const warning of warnings) logger.warn(warning)
    const files = await readCertificates(config)
    const { store, stored } = await SqliteStore.open(config.data, logger, config.name)
    const clock = new SystemClock(() => store.runningMs())
    let links: RunningLinks | undefined
    let mdns: Mdns | undefined
    let archive: Archive | undefined
    let platforms: PlatformServer | undefined
    let plugin: Plugin | undefined
    try {
      const core = new Core(
        { ...config, site },
        { store, stored, clock, logger, post: postWebhook, loadSandbox, serveAgent },
      )
      const records = new StoredRecords(stored.records)
      if (config.overlay) {
        links = await (await import('../services/start-links.ts')).startLinks(config, core, records)
      }
      if (config.dns.mdns) mdns = new (await import('../services/mdns/mdns.ts')).Mdns(config, core, links?.switchboard)
      if (stored.records.length === 0 && config.overlay?.mesh?.length) await joinSite(core)
      await rejoin(core, records, links !== undefined)
      const archiveFile = join(config.data, ARCHIVE_FILE)
      archive = new Archive(core, (onSetAside) => new ArchiveStore(archiveFile, onSetAside), stored.mayHaveLost)
      core.eraser.start(fileEraser(core, { folder: config.data, store, archive }))
      const archives = new SiteArchives(core, archive)
      const [history, reports] = [new HistoryReader(core, archives), new ReportReader(core, archives)]
      const issued = await issueCertificates(config, core)
      const certificates = files ?? issued?.current
      if (config.mqtt.aedes) plugin = await (await import('./start-plugin.ts')).startPlugin(config, core)
      const aedes = plugin && { listen: config.mqtt.aedes?.listen ?? [], plugin }
      if (config.agents) {
        const { PlatformServer } = await import('../services/platforms/platform-server.ts')
        platforms = await PlatformServer.open(config.agents, core, certificates)
        issued?.follow((renewed) => platforms?.useCertificates(renewed))
      }
      const endpoint = await Endpoint.open({ ...config.mqtt, certificates, aedes }, core)
      issued?.follow((renewed) => endpoint.useCertificates(renewed))
      mdns?.offer(endpoint.urls)
      const adapters = await startAdapters(config.adapters, core, clock)
      core.health.include(() => ({
        storeDamage: store.damage,
        memoryBytes: process.memoryUsage.rss(),
        adapters: Object.fromEntries([...adapters].map(([name, adapter]) => [name, adapter.status()])),
      }))
      const badges = new BadgeCalls(core, adapters.get('ble') as BleAdapter | undefined)
      const control = controlOf(core, links)
      handleBadgeRequests(control, badges)
      handleBackupRequests(control, store, archive)
      handleHistoryRequests(control, history, reports)
      const closeControl = await serveControl(config.data, control, logger)
      if (config.homeassistant?.discovery)
        await new (await import('../services/home-assistant/discovery.ts')).Discovery(core).start()
      const addresses = { listeners: endpoint.urls, overlay: links?.switchboard.address }
      const webConsole = await startConsole(config, { core, history, reports }, addresses, files ?? issued?.current)
      core.health.include(() => (webConsole && !webConsole.url ? { consoleFailed: true } : {}))
      issued?.follow((renewed) => webConsole?.useCertificates(renewed))
      core.health.announce()
      if (plugin) logger.info(`aedes serves ${endpoint.aedesUrls.join(', ')}`)
      logger.info(`Gateway "${config.name}" is listening on ${endpoint.urls.join(', ')}`)
      return new RunningGateway(
        core,
        badges,
        config,
        store,
        clock,
        endpoint,
        adapters,
        links,
        mdns,
        closeControl,
        webConsole,
        archive,
        platforms,
        plugin,
      )
    } catch (error) {
      platforms?.close()
      links?.switchboard.abort()
      await plugin?.close()
      await mdns?.stop()
      await archive?.stop()
      clock.stop()
      await store.close()
      throw error
    }
  }

  /** Resolves if the store fails in a way that only a restart mends. */
  get failed(): Promise<Error> {
    return this.store.died
  }

  get urls(): readonly string[] {
    return this.endpoint.urls
  }

  get consoleUrl(): string | undefined {
    return this.webConsole?.url
  }

  /** Where other gateways link to, with the port that was taken. */
  get overlayAddress(): { host: string; port: number } | undefined {
    return this.links?.switchboard.address
  }

  /** Reads the site file and the certificates again. What is wrong in one is logged, and changes nothing. */
  async reload(): Promise<void> {
    const { core, config } = this
    reloadSite(config, core)
    warnOfChangedSettings(config, core.logger)
    await this.reloadCertificates()
  }

  private async reloadCertificates(): Promise<void> {
    const { logger } = this.core
    try {
      const certificates = await readCertificates(this.config)
      if (certificates) this.endpoint.useCertificates(certificates)
      if (certificates) this.webConsole?.useCertificates(certificates)
      if (certificates) this.platforms?.useCertificates(certificates)
      logger.info(certificates ? 'Reloaded the certificates.' : 'There are no certificates to reload.')
    } catch (error) {
      logger.error(`The old certificates stay in use. ${(error as Error).message}`)
    }
  }

  stop(): Promise<void> {
    this.stopping ??= this.shutDown()
    return this.stopping
  }

  private async shutDown(): Promise<void> {
    this.closeControl()
    this.core.eraser.stop()
    this.webConsole?.close()
    this.platforms?.close()
    this.links?.switchboard.stop()
    this.endpoint.stopAccepting()
    await this.mdns?.stop()
    await this.archive.stop()
    await Promise.all([...this.adapters.values()].map((adapter) => adapter.stop()))
    const stopped = new Promise<void>((resolve) => this.core.stop(resolve))
    // The core has let the clients go by now. Had aedes done that, their wills would have been published.
    await this.plugin?.close()
    await stopped
    this.clock.stop()
    this.endpoint.close()
    await this.store.close()
  }
}
