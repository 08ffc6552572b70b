import type { Core } from '../../broker/core.ts'
import { MeshRpc } from '../../overlay/mesh/mesh-rpc.ts'
import type { Archive } from './archive.ts'
import type { ArchiveSource } from './archive-source.ts'
import { Healing } from './healing.ts'

const TIMEOUT_MS = 15_000

type Method = keyof ArchiveSource

/** The archives of the site, whichever member has them. This gateway's own heals from the others. */
export class SiteArchives {
  private readonly service: MeshRpc<{ method: Method; argument: unknown }, { value?: unknown; error?: string }>
  private readonly here: ArchiveSource

  constructor(
    private readonly core: Core,
    private readonly own: Archive,
  ) {
    const healing = new Healing(core, own, (member) => this.at(member))
    this.here = {
      summary: async () => (own.exists ? { ...(await own.summary()), behind: healing.behind() } : undefined),
      extent: () => own.extent(),
      search: (query) => own.ask('search', query),
      digests: (query) => own.ask('digests', query),
      slices: (range) => own.ask('slices', range),
      copy: (range) => own.ask('copy', range, core.clock.monotonicMs()),
    }
    this.service = new MeshRpc('archive', core.mesh, core.clock, ({ method, argument }, reply) => {
      this.here[method](argument as never).then(
        (value) => reply({ value }),
        (error: Error) => reply({ error: error.message }),
      )
    })
  }

  /** Each may have what another has yet to fetch. */
  keepers(): string[] {
    const { registry, mesh, name } = this.core
    const definition = registry.get('archive', 'site')
    const named = definition ? (definition.gateways ?? mesh.linked()) : []
    return [...new Set([...(this.own.exists ? [name] : []), ...named.filter((each) => mesh.isMember(each))])]
  }

  at(member: string): ArchiveSource {
    if (member === this.core.name) return this.here
    return {
      summary: () => this.ask(member, 'summary'),
      extent: () => this.ask(member, 'extent'),
      search: (query) => this.ask(member, 'search', query),
      digests: (query) => this.ask(member, 'digests', query),
      slices: (range) => this.ask(member, 'slices', range),
      copy: (range) => this.ask(member, 'copy', range),
    }
  }

  private ask<Value>(member: string, method: Method, argument?: unknown): Promise<Value> {
    if (!this.core.mesh.linked().includes(member)) return Promise.reject(new Error('it is out of reach'))
    return new Promise((resolve, reject) =>
      this.service.ask(member, { method, argument }, TIMEOUT_MS, ({ value, error } = { error: 'it did not answer' }) =>
        error === undefined ? resolve(value as Value) : reject(new Error(error)),
      ),
    )
  }
}
