import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type ErasurePreview, type ErasureReport, reportErasures } from '../../admin/erasure-requests.ts'
import { printable } from '../../base/printable.ts'
import { ConfigError } from '../../config/config-error.ts'
import { type Config, loadConfig } from '../../config/load-config.ts'
import { fileEraser } from '../../services/erase-files.ts'
import type { ListedErasure } from '../../site/erasure/erasure-progress.ts'
import { ARCHIVE_FILE, ArchiveStore } from '../../store/archive/archive-store.ts'
import { askGateway, askRunningGateway, NoGatewayError } from '../ask-gateway.ts'
import { Cancelled, Prompts } from '../pairing/prompts.ts'
import { useFolder } from '../use-folder.ts'
import { membersWhere } from './erasure-list.ts'

const POLL_MS = 200
const PATIENCE_MS = 10_000
/** For another member, once this one has finished: at least this, and as long again as this one took. */
const MEMBER_WAIT_MS = 20_000

export async function erase(name: string, options: { config?: string; yes?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config)
  const preview = await askGateway<ErasurePreview>(config, 'erase preview', { name })
  if (!options.yes && preview.erasure === undefined) await confirm(name, preview)
  const erasure = await askRunningGateway<string>(config, 'erase', { name }).then(
    (id) => whenFinished(id, () => askRunningGateway<ErasureReport>(config, 'erasures').catch(explainInterruption)),
    (error) => (error instanceof NoGatewayError ? eraseInFolder(config, name) : Promise.reject(error)),
  )
  for (const line of outcome(name, erasure, preview)) console.log(printable(line))
}

async function confirm(name: string, { label }: ErasurePreview): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw new ConfigError('An erasure cannot be undone, and there is no terminal to ask on. To go ahead, add --yes.')
  const device = printable(label === undefined ? `"${name}"` : `"${name}" (${label})`)
  console.error(`This unpairs ${device}, and removes all that the site has recorded of it, at every gateway.`)
  console.error('It also deletes the data that a restore, init or salvage has set aside. None of it can be undone.')
  const prompts = new Prompts()
  try {
    if (!/^y(es)?$/i.test(await prompts.ask('Erase it? [y/N] '))) throw new Cancelled()
  } finally {
    prompts.close()
  }
}

function eraseInFolder(config: Config, name: string): Promise<ListedErasure> {
  return useFolder(config, async (core, store) => {
    const archive = new ArchiveStore(join(config.data, ARCHIVE_FILE), () => {})
    try {
      core.eraser.start(fileEraser(core, { folder: config.data, store, archive }))
      return await whenFinished(core.eraser.erase(name), async () => reportErasures(core))
    } finally {
      core.eraser.stop()
      await archive.close()
    }
  })
}

/** Waits for this gateway however long it takes, and for the members in reach a while longer. */
async function whenFinished(id: string, ask: () => Promise<ErasureReport>): Promise<ListedErasure> {
  let [waitedMs, ownMs] = [0, 0]
  for (; ; waitedMs += POLL_MS) {
    const { erasures, inReach, problem } = await ask()
    const erasure = erasures.find((each) => each.id === id)
    if (!erasure) throw new Error('the gateway has restarted and lost the erasure. Run the command again.')
    const waiting = erasure.members.filter(({ name, done }) => !done && inReach.includes(name))
    if (waiting.some(({ name }) => name === inReach[0])) {
      if (problem !== undefined) throw new Error(`erasure ${id} is recorded, but cannot be finished yet: ${problem}.`)
      ownMs = waitedMs
    } else if (waiting.length === 0 || waitedMs > 2 * ownMs + MEMBER_WAIT_MS) return erasure
    if (waitedMs === PATIENCE_MS) console.error('The files are being cleared. A running gateway goes on after Ctrl-C.')
    await sleep(POLL_MS)
  }
}

function explainInterruption({ message }: Error): never {
  throw new Error(
    `the erasure is recorded, and is finished when the gateway runs again. It has not answered: ${message}`,
  )
}

function outcome(name: string, erasure: ListedErasure, { namedBy, children, lacksTraces }: ErasurePreview): string[] {
  const waiting = membersWhere(erasure, ({ done }) => !done)
  const listing = membersWhere(erasure, ({ inSiteFile }) => inSiteFile)
  return [
    `${lacksTraces ? 'Partly erased' : 'Erased'} "${name}" at ${membersWhere(erasure, ({ done }) => done)}. The record of it is erasure ${erasure.id}.`,
    lacksTraces &&
      'Version 0.1.0 unpaired it and kept neither its topic nor its label, so its own MQTT messages, and "publish" actions that give only its label, cannot be found.',
    lacksTraces && 'If it had either, pair it again under this name with its --topic and --label, and erase it again.',
    waiting && `Not yet at ${waiting}. Each does it once it is linked: see "waypost erasures".`,
    listing &&
      `site.yaml at ${listing} still lists it. Delete the entry: it is ignored as it is, but an edit pairs it again.`,
    namedBy.length > 0 && `Its name still stands in ${namedBy.join(', ')}. Change that yourself.`,
    children.length > 0 &&
      `Children that were invited to speak for it have their own records: ${children.join(', ')}. Erase it at each, and invite each again without it.`,
    'Earlier backups still hold it. Take new ones, and destroy the old.',
  ].filter((line): line is string => Boolean(line))
}
