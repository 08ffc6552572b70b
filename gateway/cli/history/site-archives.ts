import type { Channel } from '../../overlay/mesh.ts'
import type { ArchivePage, ArchiveQuery } from '../../store/archive-file.ts'
import type { Core } from '../core.ts'
import type { Archive } from './archive.ts'

const TIMEOUT_MS = 15_000

type Letter = { id: number; query: ArchiveQuery } | { id: number; page?: ArchivePage; error?: string }

/** The archives of the site, whichever member has them. */
export class SiteArchives {
  private readonly channel: Channel<Letter>
  private readonly pending = new Map<number, (answer: { page?: ArchivePage; error?: string }) => void>()
  private lastId = 0

  constructor(
    private readonly core: Core,
    private readonly own: Archive,
  ) {
    this.channel = core.mesh.channel<Letter>('archive', (letter, from) => {
      const { id } = letter
      if (!('query' in letter)) return this.pending.get(id)?.(letter)
      this.search(core.name, letter.query).then(
        (page) => this.channel.send(from, { id, page }),
        (error: Error) => this.channel.send(from, { id, error: error.message }),
      )
    })
  }

  /** Each may have what another missed, as when its card was replaced. */
  keepers(): string[] {
    const { registry, mesh, name } = this.core
    const definition = registry.get('archive', 'site')
    const named = definition ? (definition.gateways ?? mesh.linked()) : []
    return [...new Set([...(this.own.exists ? [name] : []), ...named.filter((each) => mesh.isMember(each))])]
  }

  /** Rejects with the cause. */
  search(keeper: string, query: ArchiveQuery): Promise<ArchivePage> {
    const { name, mesh, clock } = this.core
    if (keeper === name) return this.own.exists ? this.own.search(query) : Promise.resolve({ entries: [], rowsRead: 0 })
    if (!mesh.linked().includes(keeper)) return Promise.reject(new Error('it is out of reach'))
    return new Promise((resolve, reject) => {
      const id = ++this.lastId
      const finish = ({ page, error }: { page?: ArchivePage; error?: string }): void => {
        cancel()
        this.pending.delete(id)
        if (page) resolve(page)
        else reject(new Error(error))
      }
      const cancel = clock.after(TIMEOUT_MS, () => finish({ error: 'it did not answer' }))
      this.pending.set(id, finish)
      this.channel.send(keeper, { id, query })
    })
  }
}
