/** Client ids that start like this are the gateway's own. No connection may take one. */
export const OWN_SESSION_PREFIX = '$waypost/'
