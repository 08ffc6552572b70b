import type { Core } from '../core.ts'
import { handleSiteRequests } from '../site/site-requests.ts'
import { handleUserRequests } from '../users/user-requests.ts'
import { Control } from './control.ts'

/** The requests that need only the core, and so are also answered while no gateway runs. */
export function controlOf(core: Core): Control {
  const control = new Control(core.journal)
  handleUserRequests(control, core.registry, core.logger)
  handleSiteRequests(control, core.registry, core.logger)
  return control
}
