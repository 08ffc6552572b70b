import { expect, onTestFinished } from 'vitest'
import { simulate } from '../../simulator/simulation.ts'

export const meshes = [['oak1', 'oak2', 'oak3'], ['elm1', 'elm2'], ['ash']]
export const carriers = ['oak1', 'oak2', 'elm1', 'ash']

export function chain(layout = {}) {
  const sites = simulate({ meshes, carriers, ...layout })
  onTestFinished(() => expect(sites.logs.filter(({ level }) => level === 'error')).toEqual([]))
  return sites
}

export const listener = (sites, at, qos = 1) =>
  sites.client('handset').connect(at).subscribe('$me/notices').subscribe('alarm/#', qos)
export const story = ({ arrivals }) =>
  arrivals.map(({ topic, payload }) => (topic === '$me/notices' ? `gap: ${JSON.parse(payload).cause}` : payload))
export const alarm = (sites, at, ...payloads) =>
  payloads.reduce((_, each) => sites.publish(at, 'alarm/fire', each), sites)
export const holders = (sites) =>
  [...sites.gateways].filter(([, { core }]) => core?.sessions.get('handset')).map(([name]) => name)
