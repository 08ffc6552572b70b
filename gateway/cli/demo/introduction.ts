import { DEFAULT_ARCHIVE_TEXT } from '../../services/archive/archive-defaults.ts'
import { BADGE, gatewayNames, roomNames } from './care-home.ts'
import type { DemoMesh } from './demo-mesh.ts'
import { handsetFilters } from './handset.ts'

export function consoleLine({ consoleUrl, admin }: DemoMesh): string {
  return `Watch it in the console:  ${consoleUrl}  user ${admin.user}  password ${admin.password}`
}

export function introduction(mesh: DemoMesh): string {
  const { hostname, port } = new URL(mesh.urlOf('hall'))
  const server = `-h ${hostname} -p ${port}`
  return `Waypost demo: a care home (${roomNames.join(', ')}) with three gateways in a mesh:
${gatewayNames.map((name) => `  ${name.padEnd(8)} ${mesh.urlOf(name)}`).join('\n')}
${DEFAULT_ARCHIVE_TEXT} The demo's folders go when it stops.
Only the hardware is simulated. A carer wears a Bluetooth badge, and carries a handset that subscribes once, to:
${handsetFilters.map((filter) => `  ${filter}`).join('\n')}

Join in from another terminal. Follow the badge, or raise an alarm in the whole home:
  npx mqtt sub ${server} -v -t '$near/room@myLoc(${BADGE.name})/#'
  npx mqtt pub ${server} -q 1 -t '$at/home/alarm/fire' -m 'Everybody out'
npx needs Waypost's folder; mosquitto_sub and mosquitto_pub take the same options anywhere. Ctrl-C stops the demo.

${consoleLine(mesh)}
`
}
