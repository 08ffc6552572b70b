/** Client ids that start like this are the gateway's own. No connection may take one. */
export const OWN_SESSION_PREFIX = '$waypost/'

/** Topics that start like this carry the site's own business. No client reads or writes one, and no uplink carries it. */
export const OWN_TOPIC_PREFIX = '$waypost/'

const LOCAL_PURPOSES = ['archive', 'homeassistant', 'site-watch']

/**
 * Whether a session serves the site itself, so that its filters are local. That goes by its id, which every copy of it
 * has, as does one that was saved before the site joined a backbone.
 */
export function isLocalSession(id: string): boolean {
  return (
    id.startsWith(OWN_SESSION_PREFIX) &&
    LOCAL_PURPOSES.some((purpose) => id.startsWith(`${purpose}/`, OWN_SESSION_PREFIX.length))
  )
}
