import type { Registry } from '../../site/registry/registry.ts'
import type { Figures, Health } from '../health.ts'
import { describeProblem, faultsOfSite, siteIn } from './whole-site.ts'

const MAX_LISTED = 20
const CHECKED_KINDS = ['places', 'receivers', 'devices', 'scopes', 'profiles', 'types', 'rules']

/** Has health name what edits have left at odds. Each was checked, but only against what its own gateway knew. */
export function reportSiteProblems(registry: Registry, health: Health): void {
  let figures: Figures | undefined
  registry.onChange(({ kind }) => {
    if (CHECKED_KINDS.includes(kind)) figures = undefined
  })
  health.include(() => {
    figures ??= {
      ...listed('siteProblems', faultsOfSite(siteIn(registry)).map(describeProblem)),
      ...listed(
        'siteWarnings',
        registry.kept.map(({ kind, name, usedBy }) => `${kind}.${name} was removed, but is kept: ${usedBy} uses it.`),
      ),
    }
    return figures
  })
}

function listed(field: string, lines: string[]): Figures {
  const more = lines.length > MAX_LISTED ? [`And ${lines.length - MAX_LISTED} more.`] : []
  return lines.length === 0 ? {} : { [field]: [...lines.sort().slice(0, MAX_LISTED), ...more] }
}
