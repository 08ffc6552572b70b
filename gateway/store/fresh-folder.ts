import { existsSync, mkdirSync, readdirSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { lockFolder } from './folder-lock.ts'
import { StoreError } from './store-error.ts'
import { syncFolder } from './sync-folder.ts'

const STORE_FILE = /^(waypost\.db(-wal|\.salvaged)?|origin|progress)$/
const ARCHIVE_FILE = /^archive\.db(-wal)?$/

/**
 * Locks a data folder for a new beginning. A store that is there is refused, or with `force` moved to a folder inside.
 * So is an archive, unless it is to be kept: members would copy one of a former site. Gives the function that unlocks it.
 */
export function lockFreshFolder(
  folder: string,
  force: boolean,
  onMoved: (aside: string) => void,
  { keepsArchive = false } = {},
): () => void {
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  // Files that root made here would lock the gateway out of its own folder.
  if (process.getuid?.() === 0 && statSync(folder).uid !== 0) {
    throw new StoreError(
      `the data folder ${folder} belongs to another account. Run the command as that one, with sudo -u.`,
    )
  }
  const unlock = lockFolder(folder)
  try {
    const held = readdirSync(folder).filter(
      (name) => STORE_FILE.test(name) || (!keepsArchive && ARCHIVE_FILE.test(name)),
    )
    if (held.length === 0) return unlock
    if (!force) throw new StoreError(`${folder} holds a gateway's data already. To set that aside, add --force.`)
    let number = 1
    while (existsSync(join(folder, `before-${number}`))) number++
    const aside = join(folder, `before-${number}`)
    mkdirSync(aside, { mode: 0o700 })
    for (const name of held) renameSync(join(folder, name), join(aside, name))
    syncFolder(aside)
    syncFolder(folder)
    onMoved(aside)
    return unlock
  } catch (error) {
    unlock()
    throw error
  }
}
