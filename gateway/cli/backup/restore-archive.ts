import { existsSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { ArchiveFile, type ArchivePosition, EVERYTHING } from '../../store/archive/archive-file.ts'
import { ARCHIVE_FILE } from '../../store/archive/archive-store.ts'
import { Coverage } from '../../store/archive/coverage.ts'
import type { BackupFile } from '../../store/backup/backup-file.ts'
import { isDamage } from '../../store/salvage/damage.ts'

/** An archive that is in the folder may have later records than the backup's, so it is added to and not replaced. */
export function restoreArchive(backup: BackupFile, data: string): void {
  const [file, building] = [join(data, ARCHIVE_FILE), join(data, 'restoring-archive.db')]
  const discard = (): void => {
    for (const suffix of ['', '-wal']) rmSync(building + suffix, { force: true })
  }
  try {
    discard()
    backup.extractArchive(building)
    if (existsSync(file) && addTo(file, building, backup.runningMs)) return
    const aside = `${file}.damaged-${Date.now()}`
    for (const suffix of ['-wal', '']) if (existsSync(file + suffix)) renameSync(file + suffix, aside + suffix)
    renameSync(building, file)
  } finally {
    discard()
  }
}

/** Returns false if `file` is damaged. */
function addTo(file: string, from: string, runningMs: number): boolean {
  const source = new ArchiveFile(from)
  let target: ArchiveFile | undefined
  let isReading = false
  try {
    target = new ArchiveFile(file)
    const coverage = new Coverage(target.state().coverage)
    const { prunedThroughMs = Number.MIN_SAFE_INTEGER } = target.extent()
    for (let after: ArchivePosition | undefined = [prunedThroughMs + 1, '', -1]; after; ) {
      isReading = true
      const { entries, next } = source.copy({ ...EVERYTHING, after }, runningMs)
      isReading = false
      target.add(entries, runningMs)
      after = next
    }
    const [covered, theirs] = [source.state().coverage, source.extent().prunedThroughMs]
    if (theirs !== undefined && coverage.lacksBefore(covered, theirs)) target.notePruned(theirs)
    coverage.adopt(covered)
    target.add([], runningMs, coverage.unsaved())
    return true
  } catch (error) {
    if (isReading || !isDamage(error)) throw error
    return false
  } finally {
    target?.close()
    source.close()
  }
}
