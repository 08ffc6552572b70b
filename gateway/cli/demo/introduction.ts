import { BADGE, roomNames } from './care-home.ts'
import { handsetFilters } from './handset.ts'

export function introduction(url: string): string {
  const { hostname, port } = new URL(url)
  const server = `-h ${hostname} -p ${port}`
  return `Waypost demo: a care home (${roomNames.join(', ')}) with a gateway on ${url}
Only the hardware is simulated. A carer wears a Bluetooth badge, and carries a handset that subscribes to:
${handsetFilters.map((filter) => `  ${filter}`).join('\n')}

Join in from another terminal. Follow the badge, or raise an alarm in the whole home:
  npx mqtt sub ${server} -v -t '$near/room@myLoc(${BADGE.name})/#'
  npx mqtt pub ${server} -q 1 -t '$at/home/alarm/fire' -m 'Everybody out'
npx needs Waypost's folder; mosquitto_sub and mosquitto_pub take the same options anywhere. Ctrl-C stops the demo.
`
}
