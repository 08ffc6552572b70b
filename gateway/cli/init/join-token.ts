import { createHash } from 'node:crypto'
import { z } from 'zod'
import { ConfigError } from '../../config/config-error.ts'
import { name } from '../../site/setting-schemas.ts'

const PREFIX = 'wp1'

const joining = z.object({
  name,
  secret: z.string().min(32),
  mesh: z.array(z.string()).min(1),
  /** The site's DNS name. */
  shared: z.string().optional(),
})

/** All that a gateway needs to join a site. The rest comes over its first link. */
type Joining = z.infer<typeof joining>

function checkOf(body: string): string {
  return createHash('sha256').update(body).digest('hex').slice(0, 8)
}

/** One word that no shell changes. */
export function tokenOf(content: Joining): string {
  const body = Buffer.from(JSON.stringify(content)).toString('base64url')
  return `${PREFIX}.${body}.${checkOf(body)}`
}

/** Its errors never repeat the token, which holds the secret. */
export function readToken(pasted: string): Joining {
  // Mail and terminals break long lines.
  const [prefix, body = '', check] = pasted.replace(/\s/g, '').split('.')
  if (prefix !== PREFIX) throw new ConfigError('--join: this is not a token from "waypost gateway invite NAME".')
  try {
    if (check === checkOf(body)) return joining.parse(JSON.parse(Buffer.from(body, 'base64url').toString()))
  } catch {
    // The check below reports it.
  }
  throw new ConfigError('--join: the token is cut short or mistyped. Copy all of it again.')
}
