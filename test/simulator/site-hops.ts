import { simulate } from '../../simulator/simulation.ts'

export const evictions = ({ history }) => history.filter(({ type, by }) => type === 'closed' && by === 'gateway')

/** From a session at elm, the handset gives up each connection after its stay. Every wire takes 20 ms. */
export function hop(...hops) {
  const sites = simulate({ meshes: [['oak1', 'oak2'], ['elm']], carriers: ['oak1', 'elm'], delayBetween: () => 20 })
  const handset = sites.client('handset').connect('elm').subscribe('alarm/#').disconnect()
  sites.run(1000).waits = false
  for (const { at, stayMs, cleanStart } of hops) {
    handset.connect(at, { cleanStart })
    sites.run(stayMs)
  }
  return handset
}
