import type { RelayTerms } from '../overlay/relay/relay-terms.ts'
import type { Registry } from '../site/registry/registry.ts'
import { banOnMember } from './admission.ts'
import { decodeMessage, encodeMessage } from './message-codec.ts'

/** A relayed link has a direct one's encoding, and refuses the same members. Its legs have proved the secret. */
export function relayTerms(registry: Registry, run: string): RelayTerms {
  return { run, banOn: (member) => banOnMember(member, registry), encode: encodeMessage, decode: decodeMessage }
}
