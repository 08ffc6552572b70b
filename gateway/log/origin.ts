/** An origin is named for its gateway, with a random part that no other data folder has. */
export function originOf(gateway: string, randomHex: string): string {
  return `${gateway}@${randomHex}`
}

export function gatewayOf(origin: string): string {
  return origin.slice(0, Math.max(0, origin.lastIndexOf('@')))
}

/** The backbone's stream is one origin, named as if this were its gateway. Its `seq` is the stream's own. */
export const BACKBONE = '$backbone'

export function isBackbone(origin: string): boolean {
  return gatewayOf(origin) === BACKBONE
}
