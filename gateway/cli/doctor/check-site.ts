import type { Examination } from './examination.ts'
import { type Finding, problem, warning } from './finding.ts'

const CORRECT = 'Correct or remove that entry, in site.yaml or with "waypost site import".'
const DECIDE = 'Change what uses it, and it goes. To keep it, import what "waypost site export" prints.'

/** The site that the gateway runs holds more than site.yaml: imports, pairings and the other members' edits. */
export async function checkSite({ health }: Examination): Promise<Finding[]> {
  return [
    ...(health?.siteProblems ?? []).map((line) => problem('site', line, CORRECT)),
    ...(health?.siteWarnings ?? []).map((line) => warning('site', line, DECIDE)),
  ]
}
