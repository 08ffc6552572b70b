import type { Registry } from '../registry/registry.ts'
import { keyIdOf, linkKeyOf } from './link-keys.ts'

const MAX_RETIRED = 1000

function idOf(secret: string): string {
  return keyIdOf(linkKeyOf('mesh', secret))
}

/** The secret in force: the configured one, unless a rotation has retired that. */
export class SiteSecret {
  constructor(
    private readonly registry: Registry,
    private readonly configured: string | undefined,
  ) {}

  get text(): string | undefined {
    const retired = this.configured !== undefined && this.isRetired(idOf(this.configured))
    return retired ? this.registry.get('secrets', 'site')?.secret : this.configured
  }

  get linkKey(): string | undefined {
    const { text } = this
    return text && linkKeyOf('mesh', text)
  }

  get id(): string | undefined {
    const { text } = this
    return text && idOf(text)
  }

  isRetired(keyId: string): boolean {
    return this.registry.get('secrets', 'site')?.retiredIds.includes(keyId) === true
  }

  rotateTo(secret: string): void {
    const before = this.registry.get('secrets', 'site')
    const superseded = [before?.secret, this.text].flatMap((text) => (text === undefined ? [] : idOf(text)))
    const retiredIds = [...new Set([...(before?.retiredIds ?? []), ...superseded])]
    // The oldest are those that configuration files still hold, so they are the last to be dropped.
    if (retiredIds.length > MAX_RETIRED) retiredIds.splice(MAX_RETIRED / 2, retiredIds.length - MAX_RETIRED)
    this.registry.set('secrets', 'site', { secret, retiredIds })
  }
}
