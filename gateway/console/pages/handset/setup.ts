export interface Setup {
  /** Also the client id. */
  user: string
  password: string
  servers: string[]
  /** A key of `reaches`. */
  reach: string
}

const everyAlarm = (prefix: string): string[] => [`${prefix}alarm/#`, `${prefix}waypost/button/#`]

/** Which alarms a handset gets, besides the alerts that are meant for it. */
export const reaches = new Map([
  ['site', { title: 'The whole site', filters: everyAlarm('') }],
  ['alerts', { title: 'The whole site, with buttons left to the alert rules', filters: ['alarm/#'] }],
  ['floor', { title: 'The floor that it is on', filters: everyAlarm('$near/floor@myLoc/') }],
  ['room', { title: 'The room that it is in', filters: everyAlarm('$near/room@myLoc/') }],
])

export function isServer(url: string): boolean {
  try {
    return ['ws:', 'wss:'].includes(new URL(url).protocol)
  } catch {
    return false
  }
}

/** A browser never sends the fragment of an address, so no server's log holds the password. */
export function setupFragment({ user, password, reach, servers }: Setup): string {
  const fields = new URLSearchParams({ user, password, reach })
  for (const server of servers) fields.append('server', server)
  return fields.toString().replace(/%3A|%2F/g, decodeURIComponent)
}

export function parseSetup(fragment: string): Setup | undefined {
  const fields = new URLSearchParams(fragment)
  const [user, password, reach] = [fields.get('user'), fields.get('password'), fields.get('reach') ?? 'site']
  const servers = fields.getAll('server').filter(isServer)
  return user && password && servers.length > 0 && reaches.has(reach) ? { user, password, reach, servers } : undefined
}
