import { existsSync, renameSync } from 'node:fs'
import { parentPort, workerData } from 'node:worker_threads'
import { ArchiveFile } from './archive-file.ts'

const DAMAGED = /malformed|not a database/
const file = workerData as string
let archive: ArchiveFile | undefined

/** A damaged file is kept for whoever can mend it, and a new one is begun. */
function setAside(): string {
  const aside = `${file}.damaged-${Date.now()}`
  archive?.close()
  archive = undefined
  for (const suffix of ['', '-wal']) if (existsSync(file + suffix)) renameSync(file + suffix, aside + suffix)
  return aside
}

parentPort?.on('message', ({ method, args }: { method: keyof ArchiveFile; args: never[] }) => {
  try {
    archive ??= new ArchiveFile(file)
    parentPort?.postMessage({ value: (archive[method] as (...args: never[]) => unknown)(...args) })
  } catch (error) {
    const { message } = error as Error
    // A damaged page costs a search only its own rows, so the file stays for as long as it takes new ones.
    parentPort?.postMessage({
      error: message,
      setAsideAs: DAMAGED.test(message) && (method === 'add' || !archive) ? setAside() : undefined,
    })
  }
})
