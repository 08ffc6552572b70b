import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { connect } from 'node:net'
import { networkInterfaces } from 'node:os'
import type { ListedGateway } from '../../admin/gateways/gateway-list.ts'
import { addressText } from '../../base/socket-ends.ts'
import { mdnsHostOf } from '../../config/host-name.ts'
import { topicsOverlap } from '../../filters/cover.ts'
import { brokenLinks } from '../../overlay/relay/broken-links.ts'
import type { Address } from '../../site/gateways/membership.ts'
import { downLinks, singleCopies } from '../status/overlay-problems.ts'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem, warning } from './finding.ts'

const CONNECT_TIMEOUT_MS = 4000
const DEFAULT_PORTS: Record<string, number> = { mqtt: 1883, mqtts: 8883, ws: 80, wss: 443, nats: 4222, tls: 4222 }
const READ_LOG = '"journalctl -u waypost" at both ends says why.'

export async function checkPeers({ config, health, gateways = [] }: Examination): Promise<Finding[]> {
  const { overlay = {}, adapters } = config
  const links = health?.links ?? []
  const linked = (kind: string): boolean => links.some((link) => link.kind === kind && link.up)

  async function checkGateway(key: string, kind: string, address: Address, secret: string): Promise<Finding[]> {
    if (await isSelf(address, overlay.listen)) return []
    const finding = await probe(key, address)
    if (finding.level !== 'ok' && kind === 'mesh' && (await isLeftOver(address))) return [leftOver(address)]
    // Once linked, members learn each other's addresses, and one that is down is reported by name.
    if (linked(kind)) return finding.level === 'ok' ? [] : [{ ...finding, level: 'warning' }]
    if (!health || finding.level !== 'ok') return [finding]
    return [problem('peers', `${addressText(address)} answers, but is not linked.`, `Check ${secret}. ${READ_LOG}`)]
  }

  /** Whether every member that the site has had is either removed, or linked directly and listens elsewhere. */
  async function isLeftOver({ host, port }: Address): Promise<boolean> {
    const others = gateways.filter(({ role, state }) => role === 'member' && state !== 'self')
    const texts = [host, ...(await addressesOf(host))].map((each) => addressText({ host: each, port }))
    return (
      others.length > 0 &&
      !links.some(({ via }) => via) &&
      others.every(({ state, address = '' }) => state === 'removed' || (state === 'linked' && !texts.includes(address)))
    )
  }

  /** The gateway hears members' announcements itself, so it does without a resolver for `.local`. */
  async function checkMember(address: Address): Promise<Finding[]> {
    const host = address.host.toLowerCase()
    if (host === mdnsHostOf(config.name) && address.port === overlay.listen?.port) return []
    if (!config.dns.mdns || !host.endsWith('.local') || (await addressesOf(host)).length > 0)
      return checkGateway('overlay.mesh', 'mesh', address, 'overlay.secret')
    if (linked('mesh')) return []
    if (await isLeftOver(address)) return [leftOver(address)]
    const unknown = `This machine cannot resolve ${address.host} (overlay.mesh)`
    if (!health)
      return [warning('peers', `${unknown}. The gateway may find it by mDNS.`, 'Start it, and run this again.')]
    const fix = `Check that it runs on this network with the same dns.shared, or use its IP address. ${READ_LOG}`
    return [problem('peers', `${unknown}, and mDNS has led to no link.`, fix)]
  }

  /** A cluster is there so that a server may be down. */
  async function checkNatsServer(url: string): Promise<Finding> {
    const finding = await probe('overlay.backbone', addressOf(url))
    return finding.level !== 'ok' && health?.backbone?.carrier ? { ...finding, level: 'warning' } : finding
  }

  const probes = await Promise.all([
    ...(overlay.mesh ?? []).map(checkMember),
    overlay.uplink ? checkGateway('overlay.uplink', 'parent', overlay.uplink.to, 'overlay.uplink.key') : [],
    ...(overlay.backbone ?? []).map(checkNatsServer),
    adapters.gps?.gpsd ? probe('adapters.gps.gpsd', adapters.gps.gpsd) : [],
    ...(adapters.brokers ?? []).map(({ url }) => probe('adapters.brokers', addressOf(url))),
  ])
  const findings = probes.flat()
  for (const line of brokenLinks(config.name, health ?? {})) {
    const fix = 'Nothing is lost meanwhile. Check the cables, firewalls and overlay.mesh addresses between the two.'
    findings.push(warning('peers', `${line}.`, fix))
  }
  for (const { name } of links.filter(({ up, via }) => up && !via)) findings.push(ok('peers', `"${name}" is linked.`))
  for (const { name, kind } of downLinks(links, gateways)) {
    const fix = `Check that "${name}" has power and a network. If it is gone for good: waypost gateway remove ${name}`
    // A child may be a vehicle that is away.
    const level = kind === 'child' ? warning : problem
    findings.push(level('peers', `The link to "${name}" is down.`, fix))
  }
  for (const line of singleCopies(health ?? {})) {
    const fix = 'Bring back or replace any member that is down, and take no gateway out until this has gone.'
    findings.push(warning('peers', `${line}.`, fix))
  }
  const { carrier, problem: cause } = health?.backbone ?? {}
  if (carrier) findings.push(ok('peers', `"${carrier}" carries the link to the backbone.`))
  else if (carrier === null) {
    const fix = 'Check the cluster, overlay.backbone and overlay.nats.'
    findings.push(problem('peers', `The link to the backbone is down${cause ? `: ${cause}` : ''}.`, fix))
  }
  if (health?.backbone?.exportsNothing) {
    const fix = 'List what other sites may read under overlay.export at a carrier, and restart it.'
    findings.push(warning('peers', 'Nothing is exported to the backbone: overlay.export is not set.', fix))
  }
  findings.push(...gateways.flatMap(checkInvitation))
  for (const name of health?.cutOffFrom ?? []) {
    findings.push(problem('peers', `Only other members reach "${name}".`, 'Check the firewalls between the two.'))
  }
  for (const [name, status] of Object.entries(health?.adapters ?? {})) {
    if (name === 'ble' || name === 'gps' || !status.problem) continue
    findings.push(problem('peers', `${name}: ${status.problem}`, "Check the broker's url, login and certificate."))
  }
  return findings.length > 0 ? findings : [ok('peers', 'None is configured.')]
}

/** Only an invitation of version 0.1.0 can be wide without anybody having meant it. */
function checkInvitation({ name, role, state, users = [], topics, down }: ListedGateway): Finding[] {
  if (role !== 'child' || state === 'removed' || down !== undefined) return []
  const wide = topics?.filter((filter) => topicsOverlap(filter, 'waypost/#'))
  if (wide?.length === 0) return []
  const what = wide?.join(' ') ?? 'every topic, locations included'
  const command = ['waypost gateway invite', name, '--uplink', ...users.map((user) => `--user ${user}`)].join(' ')
  return [
    warning(
      'peers',
      `The invitation of "${name}" is wide: it may read ${what}, and speak there for this site's devices and rules.`,
      `Invite it again, which keeps its key. Add --topic and --up if anything must go down to it, and --device for each device that is paired at both ends: ${command}`,
    ),
  ]
}

function leftOver(address: Address): Finding {
  return warning(
    'peers',
    `No member is at ${addressText(address)} (overlay.mesh), and none is missing.`,
    'If its gateway was removed or has moved, take the address out of overlay.mesh in waypost.yaml.',
  )
}

/** Leaves out the URL's password. */
function addressOf(url: string): Address {
  const { hostname, port, protocol } = new URL(url)
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || DEFAULT_PORTS[protocol.slice(0, -1)]) }
}

async function addressesOf(host: string): Promise<string[]> {
  return (await lookup(host, { all: true }).catch(() => [])).map(({ address }) => address)
}

/** Every member may be given the same list. */
async function isSelf({ host, port }: Address, listen: Address | undefined): Promise<boolean> {
  if (port !== listen?.port) return false
  const found = await addressesOf(host)
  if (!['0.0.0.0', '::'].includes(listen.host)) return host === listen.host || found.includes(listen.host)
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address))
  return found.some((address) => address.startsWith('127.') || own.includes(address))
}

async function probe(key: string, address: Address): Promise<Finding> {
  const what = `${addressText(address)} (${key})`
  const socket = connect(address.port, address.host)
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) })
    return ok('peers', `${what} accepts connections.`)
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOTFOUND' || code === 'EAI_AGAIN') {
      const resolver = /\.local$/i.test(address.host) ? ' A .local name needs: sudo apt install libnss-mdns' : ''
      return problem('peers', `The name in ${what} is not found.`, `Correct it, or use an IP address.${resolver}`)
    }
    if (code === 'ECONNREFUSED') {
      return problem(
        'peers',
        `${what} refuses connections.`,
        'Start it, listening on that port and not only on loopback.',
      )
    }
    return problem('peers', `${what} does not answer.`, 'Check its power, the network and any firewall.')
  } finally {
    socket.destroy()
  }
}
