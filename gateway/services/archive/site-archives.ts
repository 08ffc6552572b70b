import type { Core } from '../../broker/core.ts'
import { MeshRpc } from '../../overlay/mesh/mesh-rpc.ts'
import type { ArchivePage, ArchiveQuery } from '../../store/archive/archive-file.ts'
import type { Archive } from './archive.ts'

const TIMEOUT_MS = 15_000

/** The archives of the site, whichever member has them. */
export class SiteArchives {
  private readonly service: MeshRpc<ArchiveQuery, { page?: ArchivePage; error?: string }>

  constructor(
    private readonly core: Core,
    private readonly own: Archive,
  ) {
    this.service = new MeshRpc('archive', core.mesh, core.clock, (query, reply) => {
      this.search(core.name, query).then(
        (page) => reply({ page }),
        (error: Error) => reply({ error: error.message }),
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
    const { name, mesh } = this.core
    if (keeper === name) return this.own.exists ? this.own.search(query) : Promise.resolve({ entries: [], rowsRead: 0 })
    if (!mesh.linked().includes(keeper)) return Promise.reject(new Error('it is out of reach'))
    return new Promise((resolve, reject) =>
      this.service.ask(keeper, query, TIMEOUT_MS, ({ page, error = 'it did not answer' } = {}) =>
        page ? resolve(page) : reject(new Error(error)),
      ),
    )
  }
}
