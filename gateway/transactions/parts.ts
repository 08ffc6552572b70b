import type { Clock } from '../base/clock.ts'
import type { Quota } from '../base/quota.ts'
import type { Refusal } from '../base/refusal.ts'
import type { Draft } from '../log/entry.ts'
import type { Journal } from '../log/journal.ts'
import type { Log } from '../log/log.ts'
import type { UplinkPolicy } from '../overlay/links/link.ts'
import type { Network } from '../overlay/links/network.ts'
import type { Mesh } from '../overlay/mesh/mesh.ts'
import type { Overlay } from '../overlay/overlay.ts'
import type { Identity } from '../sessions/identity.ts'
import type { Sessions } from '../sessions/sessions.ts'
import type { Posting } from '../sessions/wills.ts'
import type { Registry } from '../site/registry/registry.ts'
import type { Access } from '../site/users/access.ts'

/** The rest of the gateway, as transactions see it. */
export interface TransactionParts {
  clock: Clock
  log: Log
  journal: Journal
  mesh: Mesh
  network: Network
  overlay: Overlay
  policy: UplinkPolicy
  sessions: Sessions
  registry: Registry
  access: Access
  quota: Quota
  intake: {
    /** Checks a message that is to enter later. */
    prepare(client: Identity, posting: Posting): Draft | Refusal
    enterPrepared(client: Identity, draft: Draft): void
  }
}
