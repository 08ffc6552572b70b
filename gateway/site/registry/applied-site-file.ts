import type { SiteDefinition } from '../site-definition.ts'
import { sameJson } from './same-json.ts'

const ENTRY_PREFIX = 'site-file/'
const APPLIED_KEY = 'site-file-applied'

interface FileEntry {
  kind: keyof SiteDefinition
  name: string
  value: unknown
}

/** An entry as it was applied, or `true` under `APPLIED_KEY`. */
export type SiteFileRecord = FileEntry | true

type Save = (key: string, value: SiteFileRecord | undefined) => void

interface FileChange {
  kind: keyof SiteDefinition
  name: string
  before: unknown
  after: unknown
}

/** This gateway's memory of site.yaml as it was last applied. It is not part of the site, so it is never copied. */
export class AppliedSiteFile {
  readonly #entries = new Map<string, FileEntry>()
  readonly #save: Save
  #everApplied = false

  constructor(stored: Iterable<[key: string, value: SiteFileRecord]>, save: Save) {
    this.#save = save
    for (const [key, value] of stored) {
      if (value === true) this.#everApplied = true
      else this.#entries.set(key, value)
    }
  }

  get everApplied(): boolean {
    return this.#everApplied
  }

  changesIn(site: SiteDefinition): FileChange[] {
    const entries = new Map([...entriesOf(site)].map((entry) => [storageKey(entry), entry]))
    const changes: FileChange[] = []
    for (const [key, { kind, name, value }] of this.#entries) {
      if (!entries.has(key)) changes.push({ kind, name, before: value, after: undefined })
    }
    for (const [key, { kind, name, value }] of entries) {
      const before = this.#entries.get(key)?.value
      if (!sameJson(before, value)) changes.push({ kind, name, before, after: value })
    }
    return changes
  }

  remember(changes: FileChange[]): void {
    for (const { kind, name, after } of changes) {
      const key = storageKey({ kind, name })
      const entry = after === undefined ? undefined : { kind, name, value: after }
      if (entry) this.#entries.set(key, entry)
      else this.#entries.delete(key)
      this.#save(key, entry)
    }
    if (!this.#everApplied) this.#save(APPLIED_KEY, true)
    this.#everApplied = true
  }
}

function* entriesOf(site: SiteDefinition): Iterable<FileEntry> {
  for (const kind of ['places', 'receivers', 'devices', 'profiles', 'scopes', 'types', 'rules'] as const) {
    for (const [name, value] of Object.entries(site[kind] ?? {})) yield { kind, name, value }
  }
  if (site.archive) yield { kind: 'archive', name: 'site', value: site.archive }
}

function storageKey({ kind, name }: Omit<FileEntry, 'value'>): string {
  return `${ENTRY_PREFIX}${kind}/${name}`
}
