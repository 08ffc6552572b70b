import type { Core } from '../../broker/core.ts'
import type { Authority } from '../../site/gateways/membership.ts'

type Site = Pick<Core, 'registry' | 'log'>

async function makeAuthority(): Promise<Authority> {
  return (await import('./signing.ts')).makeAuthority()
}

/** A gateway that has none makes one, which gives way to the site's when that arrives. */
export async function siteAuthority({ registry, log }: Site): Promise<Authority> {
  if (!registry.get('authorities', 'site')) {
    const value = { ...(await makeAuthority()), provisional: true }
    // By origin, since a replacement has its forerunner's name, and equal stamps would never be reconciled.
    registry.merge({ kind: 'authorities', name: 'site', value, stamp: { timeMs: 0, count: 0, gateway: log.origin } })
  }
  return registry.get('authorities', 'site') as Authority
}

/** The certificate for handsets to trust. From here on, no newcomer's own authority can displace it. */
export async function handOutAuthority(site: Site, joinsOthers: boolean): Promise<string> {
  const { provisional, ...authority } = await siteAuthority(site)
  if (provisional && joinsOthers && site.registry.count('gateways') === 0) {
    throw new Error("this gateway has not linked to its site yet, so it lacks the site's certificate. Ask another.")
  }
  site.registry.set('authorities', 'site', authority)
  return authority.certificate
}

export async function replaceAuthority({ registry }: Site): Promise<string> {
  const authority = await makeAuthority()
  registry.set('authorities', 'site', authority)
  return authority.certificate
}
