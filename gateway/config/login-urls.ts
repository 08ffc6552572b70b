// The URLs of brokers and NATS servers, which may hold a login. No error here repeats one.
import { z } from 'zod'
import { hasSoundEscapes, list, serverUrl } from '../site/setting-schemas.ts'

const BETWEEN_NATS_URLS = /\s*,\s*(?=(?:nats|tls):\/\/)/i

/** Each of `/ ? #` ends the host, so that the part of a login before it would be dialled, and logged, as one. */
function hasWholeLogin(url: string): boolean {
  return !/^\w+:\/\/[^/?#]*[/?#].*@/.test(url)
}

function loginUrl(schemes: readonly string[]): z.ZodType<string> {
  return serverUrl(schemes)
    .refine(hasWholeLogin, 'in a user name, password or token, write / ? # as %2F %3F %23.')
    .refine((url) => !new URL(url).hostname.includes(','), 'names several hosts. Give each a whole URL of its own.')
}

export const brokerUrl = loginUrl(['mqtt', 'mqtts', 'ws', 'wss']).refine(
  hasSoundEscapes,
  'in a user name or password, write % as %25.',
)

/** A list, or one text with commas, as the NATS tools take it. */
export const natsUrls = z.preprocess(
  (input) => [input].flat().flatMap((item) => (typeof item === 'string' ? item.split(BETWEEN_NATS_URLS) : [item])),
  list(loginUrl(['nats', 'tls'])),
)
