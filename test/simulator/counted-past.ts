export const mesh = ['hall', 'lounge', 'stairs']
/** Publishes 1, 2, 3… a second apart, at each of the gateways in turn. */
export function count(site, gateways, total, { topic = 'door/front', qos = 1, pad = 0 } = {}) {
  for (let n = 1; n <= total; n++) {
    site.publish(gateways[n % gateways.length], topic, String(n).padEnd(pad), qos).run(total > 50 ? 5 : 1000)
  }
  return site
}

export const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index)
export const past = ({ arrivals }) =>
  arrivals.filter(({ topic }) => topic.startsWith('$past')).map(({ payload }) => +payload)
export const listener = (site, at = 'hall') => site.client('handset').connect(at).subscribe('$me/notices')
