import type { SiteDefinition } from '../site-definition.ts'
import { sameJson } from './same-json.ts'

const ENTRY_PREFIX = 'site-file/'
const APPLIED_KEY = 'site-file-applied'

interface FileEntry {
  kind: keyof SiteDefinition
  name: string
  value: unknown
}

interface FileChange {
  kind: keyof SiteDefinition
  name: string
  before: unknown
  after: unknown
}

/** This gateway's memory of site.yaml as it was last applied. It is not part of the site, so it is never copied. */
export class AppliedSiteFile {
  readonly #entries = new Map<string, FileEntry>()
  readonly #save: (key: string, value: unknown) => void
  #everApplied = false

  constructor(stored: Iterable<[key: string, value: unknown]>, save: (key: string, value: unknown) => void) {
    this.#save = save
    for (const [key, value] of stored) {
      if (key === APPLIED_KEY) this.#everApplied = true
      else if (key.startsWith(ENTRY_PREFIX)) this.#entries.set(key, value as FileEntry)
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
