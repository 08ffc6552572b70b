import type { Frontier } from '../../log/frontier.ts'
import type { RuleDefinition } from '../site-definition.ts'

/** A registry record of the kind `clientRules`: submitted by a client for itself, at that `gateway`. */
export interface ClientRule {
  client: { id: string; user?: string | undefined }
  name: string
  definition: RuleDefinition
  gateway: string
  /**
   * Of an active subscription. `id` names it in the whole tree, and changes with the definition. `submission` counts
   * how often that has been sent. No message of its instances is older than `since`.
   */
  active?: { id: string; submission: number; since: Frontier }
  /**
   * Of one that has come down the uplink of the gateway `by`. A topic can go up to where it was submitted if it matches
   * that gateway's `export`, and each list in `within`.
   */
  inherited?: { by: string; export?: string[]; within: string[][] }
}
