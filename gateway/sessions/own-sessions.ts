/** Client ids that start like this are the gateway's own. No connection may take one. */
export const OWN_SESSION_PREFIX = '$waypost/'

/** Topics that start like this carry the site's own business. No client reads or writes one, and no uplink carries it. */
export const OWN_TOPIC_PREFIX = '$waypost/'
