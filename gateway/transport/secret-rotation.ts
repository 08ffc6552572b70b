import { randomBytes } from 'node:crypto'
import type { Logger } from '../base/logger.ts'
import type { Journal } from '../log/journal.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Signal } from './control-messages.ts'
import type { LinkListener, OpenLink, Switchboard } from './switchboard.ts'

/** Long enough for a silent link to be found dead. */
const CONFIRMATION_WAIT_MS = 6000

export interface Rotation {
  switched: string[]
  unreached: string[]
}

/** The registry carries a new secret to the members. Each says when it has it on disk, and its links stay up. */
export class SecretRotation implements LinkListener {
  private readonly confirmedIds = new WeakMap<OpenLink, string>()
  private onNews: (() => void) | undefined

  constructor(
    private readonly switchboard: Switchboard,
    private readonly parts: { name: string; registry: Registry; journal: Journal; logger: Logger },
  ) {
    switchboard.listeners.push(this)
    let { id } = switchboard.secret
    parts.registry.onChange(({ kind }) => {
      if (kind !== 'secrets' || switchboard.secret.id === id) return
      id = switchboard.secret.id
      const signal: Signal = { type: 'secret', id: id as string }
      parts.logger.info('The site secret has been rotated. The new one is kept in the data folder.')
      parts.journal.whenDurable(() => {
        for (const { connection } of this.meshLinks()) connection.signal(signal)
      })
    })
  }

  signal(link: OpenLink, signal: Signal): void {
    if (signal.type !== 'secret' || link.kind !== 'mesh') return
    this.confirmedIds.set(link, signal.id)
    this.onNews?.()
  }

  async rotate(): Promise<Rotation> {
    const { secret } = this.switchboard
    if (this.onNews) throw new Error('a rotation is under way already.')
    const links = this.meshLinks()
    secret.rotateTo(randomBytes(32).toString('hex'))
    const { id } = secret
    const confirmed = (link: OpenLink): boolean => this.confirmedIds.get(link) === id
    await new Promise<void>((resolve) => {
      setTimeout(resolve, CONFIRMATION_WAIT_MS).unref()
      this.onNews = (): void => {
        if (links.every(confirmed)) resolve()
      }
      this.onNews()
    })
    this.onNews = undefined
    const { name, registry } = this.parts
    const switched = [name, ...links.filter(confirmed).map(({ greeting }) => greeting.name)]
    const unreached = [...registry.all('gateways').keys()].filter(
      (member) => !switched.includes(member) && !registry.get('removals', member),
    )
    return { switched: switched.sort(), unreached: unreached.sort() }
  }

  private meshLinks(): OpenLink[] {
    return [...this.switchboard.links.values()].filter(({ kind }) => kind === 'mesh')
  }
}
