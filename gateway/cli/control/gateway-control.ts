import { handleCertificateRequests } from '../certificates/certificate-requests.ts'
import type { Core } from '../core.ts'
import { handleGatewayRequests } from '../gateways/gateway-requests.ts'
import type { RunningLinks } from '../gateways/start-links.ts'
import { handlePairingRequests } from '../pairing/pairing-requests.ts'
import { handleSiteRequests } from '../site/site-requests.ts'
import { handleStatusRequests } from '../status/status-requests.ts'
import { handleSurveyRequests } from '../survey/survey-requests.ts'
import { handleUserRequests } from '../users/user-requests.ts'
import { Control } from './control.ts'

/** Requests that need only the core are also answered while no gateway runs. */
export function controlOf(core: Core, links?: RunningLinks): Control {
  const control = new Control(core.journal)
  handleUserRequests(control, core.registry, core.logger)
  handleSiteRequests(control, core.registry, core.logger)
  handleGatewayRequests(control, core, links)
  handleSurveyRequests(control, core)
  handlePairingRequests(control, core.pairing)
  handleStatusRequests(control, core)
  handleCertificateRequests(control, core)
  return control
}
