import { randomBytes, randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { PASSWORD } from './clients.ts'
import { Gateway } from './gateway.ts'

export const NAMES = ['hall', 'lounge', 'stairs', 'van']
/** Each press has a pendant of its own, by which its calls are known. */
const PENDANTS = 32
const LINK_TRIES = 60

export function pendant(number: number): { name: string; address: string } {
  return { name: `pendant-${number}`, address: `c4:7c:8d:6a:10:${number.toString(16).padStart(2, '0')}` }
}

function siteFile(rule: string, to: string, prefix: string): object {
  const pendants = Array.from({ length: PENDANTS }, (_, number) => pendant(number))
  return {
    devices: Object.fromEntries(pendants.map(({ name, address }) => [prefix + name, { address }])),
    rules: { [rule]: { when: { topic: 'waypost/button/+' }, alert: [{ to }] } },
  }
}

/** A mesh of three whose presses call the staff, and a van on an uplink to the hall, whose presses call its driver. */
export class Site {
  readonly gateways: [hall: Gateway, lounge: Gateway, stairs: Gateway, van: Gateway]
  readonly members: Gateway[]

  constructor(program: string, folder: string) {
    const firstPort = randomInt(10_000, 11_990)
    this.gateways = NAMES.map((name, at) => new Gateway(name, firstPort + at, program, folder)) as Site['gateways']
    this.members = this.gateways.slice(0, 3)
  }

  named(name: string): Gateway {
    return this.gateways[NAMES.indexOf(name)] as Gateway
  }

  async install(): Promise<void> {
    const [hall, , , van] = this.gateways
    const linkAddress = ({ port }: Gateway): string => `127.0.0.1:${port + NAMES.length}`
    const addUser = (at: Gateway, name: string, role: string): Promise<string> =>
      at.command(['user', 'add', name, '--role', role, '--password-stdin'], PASSWORD)
    const overlay = { secret: randomBytes(32).toString('hex'), mesh: this.members.map(linkAddress) }
    for (const member of this.members) {
      member.configure({ ...overlay, listen: linkAddress(member) }, siteFile('call', 'staff-*', ''))
      await member.start()
    }
    for (const user of ['staff', 'staff-ann', 'driver']) await addUser(hall, user, 'handset')
    await addUser(hall, 'sensor', 'sensor')
    const key = await hall.command(['gateway', 'invite', 'van', '--uplink', '--user', 'driver', '--topic', 'data/#'])
    van.configure({ uplink: { to: linkAddress(hall), key } }, siteFile('van-call', 'driver', 'van-'))
    await van.start()
    await addUser(van, 'sensor', 'sensor')
    await this.linked()
  }

  async linked(): Promise<void> {
    const [hall, lounge] = this.gateways
    for (let tries = 0; tries < LINK_TRIES; tries++) {
      if ((await hall.linkedPeers()).length === 3 && (await lounge.linkedPeers()).length === 2) return
      await sleep(1000)
    }
    throw new Error('The gateways have not linked.')
  }
}
