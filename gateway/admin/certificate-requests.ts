import { z } from 'zod'
import type { Core } from '../broker/core.ts'
import { handOutAuthority, replaceAuthority } from '../services/certificates/site-authority.ts'
import type { Control } from './control/control.ts'

export function handleCertificateRequests(control: Control, core: Core): void {
  control.handle('certificate', z.object({ joinsOthers: z.boolean() }), ({ joinsOthers }) =>
    handOutAuthority(core, joinsOthers),
  )
  control.handle('certificate replace', z.object({}), () => {
    core.logger.info("The site's certificate authority is being replaced.")
    return replaceAuthority(core)
  })
}
