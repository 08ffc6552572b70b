import { X509Certificate } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import { HttpError } from './reply.ts'

const HOST = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?$/
/** Nobody outside the network can point these at a gateway. */
const LOCAL_NAME = /^[^.]+$|\.(local|localhost|internal|home\.arpa)$/

/** Refuses a name that another site may have pointed at this address, to pass its page off as ours. */
export function checkHost(header: string | undefined, names: readonly string[], cert: Uint8Array | undefined): void {
  const [, ipv6, other] = HOST.exec(header?.toLowerCase() ?? '') ?? []
  const name = ipv6 ?? other
  if (name === undefined) throw new HttpError(400, 'the Host header is missing or malformed.')
  if (isIP(name) || LOCAL_NAME.test(name) || names.some((known) => known.toLowerCase() === name)) return
  if (cert && !name.startsWith('.') && new X509Certificate(cert).checkHost(name)) return
  throw new HttpError(421, `this console does not answer to "${name}". Add the name to console.names.`)
}

/** SameSite cookies are not enough: another port of the same host counts as the same site. */
export function checkOrigin({ origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders, secure: boolean): void {
  // A proxy may put https in front of a plain console.
  const own = (secure ? ['https'] : ['http', 'https']).map((scheme) => `${scheme}://${host?.toLowerCase()}`)
  const isForeign = origin !== undefined && !own.includes(origin.toLowerCase())
  if (isForeign || (site !== undefined && site !== 'same-origin' && site !== 'none')) {
    throw new HttpError(403, "only the console's own pages may call its API from a browser.")
  }
}
