import { randomUUID } from 'node:crypto'
import { createReadStream, existsSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { decodeText } from '../../base/decode-text.ts'
import { ConfigError } from '../../config/config-error.ts'
import { type Config, loadConfig } from '../../config/load-config.ts'
import { ArchiveFile } from '../../store/archive/archive-file.ts'
import { ARCHIVE_FILE } from '../../store/archive/archive-store.ts'
import { embedArchive } from '../../store/backup/archive-part.ts'
import { BackupFile, labelBackup } from '../../store/backup/backup-file.ts'
import type { SqliteStore } from '../../store/sqlite-store.ts'
import { syncFolder } from '../../store/sync-folder.ts'
import type { HoldStep } from '../../store/worker-protocol.ts'
import { askRunningGateway, NoGatewayError } from '../ask-gateway.ts'
import { openFolder } from '../use-folder.ts'
import { withoutErasedDevices } from './erased-devices.ts'

const RENEW_MS = 2000

export async function backup(file: string, options: { config?: string; force?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config)
  checkTarget(file, config, options.force === true)
  const partial = `${file}.${process.pid}.partial`
  const label = { gateway: config.name, time: new Date().toISOString() }
  const texts = { config: textOf(config.file), site: textOf(config.site) }
  const target = await open(partial, 'wx', 0o600).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`cannot write ${file} (${error.code}). Choose a folder that this account may write to.`)
  })
  try {
    const archiveBytes = await whileHeld(config, async (hasArchive) => {
      const source = createReadStream(join(config.data, 'waypost.db'), { highWaterMark: 1 << 20 })
      for await (const chunk of source) await target.appendFile(chunk)
      return hasArchive ? embedArchive(partial, join(config.data, ARCHIVE_FILE)) : undefined
    })
    await target.sync()
    await target.close()
    labelBackup(partial, (records) => {
      const site = texts.site && withoutErasedDevices(texts.site, records)
      if (texts.site && site === undefined) console.error(`${config.site} lists an erased device, and is left out.`)
      return { ...label, ...texts, site, archiveBytes }
    })
    new BackupFile(partial).close()
    renameSync(partial, file)
    syncFolder(dirname(file))
  } finally {
    await target.close()
    for (const suffix of ['', '-wal', '-journal']) rmSync(partial + suffix, { force: true })
  }
  console.log(`Backed up gateway "${config.name}" to ${file}. It holds the site's secrets, so keep it private.`)
}

function checkTarget(file: string, config: Config, force: boolean): void {
  const present = statSync(file, { throwIfNoEntry: false })
  if (present && !present.isFile()) throw new ConfigError(`${file} is not a file. Name the file to write.`)
  if (present && (dirname(resolve(file)) === config.data || [config.file, config.site].includes(resolve(file))))
    throw new ConfigError(`${file} is one of the gateway's own files. Choose another name.`)
  if (present && !force) throw new Error(`${file} exists already. To replace it, add --force.`)
}

function textOf(file: string | undefined): string | undefined {
  return file !== undefined && existsSync(file) ? decodeText(readFileSync(file)) : undefined
}

/** Throws if waypost.db or the archive may have changed before `copy` was done. */
async function whileHeld<Result>(config: Config, copy: (hasArchive: boolean) => Promise<Result>): Promise<Result> {
  const id = randomUUID()
  let own: SqliteStore | undefined
  let hasArchive = false
  const hold = async (step: HoldStep): Promise<void> => {
    if (own) return own.hold(id, step)
    const names = hasArchive ? ['backup hold', 'archive hold'] : ['backup hold']
    await Promise.all(names.map((name) => askRunningGateway(config, name, { id, step })))
  }
  // A renewal that fails makes the last one fail too.
  const renewals = setInterval(() => hold('renew').catch(() => {}), RENEW_MS)
  try {
    await hold('begin').catch(async (error) => {
      if (!(error instanceof NoGatewayError)) throw error
      if (!statSync(join(config.data, 'waypost.db'), { throwIfNoEntry: false }))
        throw new Error(`${config.data} holds no gateway's data. Name the gateway's file with --config.`)
      own = (await openFolder(config)).store
      await hold('begin')
    })
    hasArchive = own ? settleArchive(config) : await askRunningGateway(config, 'archive hold', { id, step: 'begin' })
    const result = await copy(hasArchive)
    await hold('renew')
    return result
  } finally {
    clearInterval(renewals)
    await hold('end').catch(() => {})
    await own?.close()
  }
}

/** A gateway that was killed has left the newest records in the WAL. Returns whether there is an archive. */
function settleArchive({ data }: Config): boolean {
  const file = join(data, ARCHIVE_FILE)
  if (!existsSync(file)) return false
  try {
    const archive = new ArchiveFile(file)
    archive.checkpoint()
    archive.close()
    return true
  } catch (error) {
    throw new Error(
      `cannot read ${file}: ${(error as Error).message}. A start of the gateway sets a damaged one aside.`,
    )
  }
}
