import { randomBytes } from 'node:crypto'
import type { Clock } from '../base/clock.ts'
import type { Logger } from '../base/logger.ts'
import type { Journal } from '../log/journal.ts'
import type { Mesh } from '../overlay/mesh/mesh.ts'
import { MeshRpc } from '../overlay/mesh/mesh-rpc.ts'
import type { SiteSecret } from '../site/gateways/site-secret.ts'
import type { Registry } from '../site/registry/registry.ts'

/** Long enough for a silent link to be found dead. */
const CONFIRMATION_WAIT_MS = 6000
const POLL_MS = 20

export interface Rotation {
  switched: string[]
  unreached: string[]
}

interface RotationParts {
  mesh: Mesh
  registry: Registry
  journal: Journal
  clock: Clock
  logger: Logger
}

/** The registry carries a new secret to the members. Each says when it has it on disk, and its links stay up. */
export class SecretRotation {
  /** Asks whether a member has the secret of an id on disk. */
  private readonly confirmation: MeshRpc<string, true>
  private isUnderWay = false

  constructor(
    private readonly secret: SiteSecret,
    private readonly parts: RotationParts,
  ) {
    const { mesh, registry, clock, logger } = parts
    this.confirmation = new MeshRpc('secret', mesh, clock, (id, reply) => this.confirm(id, CONFIRMATION_WAIT_MS, reply))
    let { id } = secret
    registry.onChange(({ kind }) => {
      if (kind !== 'secrets' || secret.id === id) return
      id = secret.id
      logger.info('The site secret has been rotated. The new one is kept in the data folder.')
    })
  }

  async rotate(): Promise<Rotation> {
    const { secret, confirmation } = this
    if (this.isUnderWay) throw new Error('a rotation is under way already.')
    secret.rotateTo(randomBytes(32).toString('hex'))
    this.isUnderWay = true
    const answers = await new Promise<Map<string, true>>((resolve) =>
      confirmation.askAll(secret.id as string, CONFIRMATION_WAIT_MS, resolve),
    )
    this.isUnderWay = false
    const { mesh, registry } = this.parts
    const switched = [...new Set([mesh.self, ...answers.keys()])]
    const unreached = [...registry.all('gateways').keys()].filter(
      (member) => !switched.includes(member) && !registry.get('removals', member),
    )
    return { switched: switched.sort(), unreached: unreached.sort() }
  }

  /** The question may overtake the registry's record. */
  private confirm(id: string, leftMs: number, reply: (isOnDisk: true) => void): void {
    const { journal, clock } = this.parts
    if (this.secret.id === id) journal.whenDurable(() => reply(true))
    else if (leftMs > 0) clock.after(POLL_MS, () => this.confirm(id, leftMs - POLL_MS, reply))
  }
}
