export { site as simulated } from '../simulator/roaming-site.ts'

/** A client that hears the answers to its commands. */
export const party = (site, id, gateway, options = {}) => site.client(id).connect(gateway, options).subscribe('$me/tx')

export const watcher = (site, gateway, prefix = '', id = `${prefix}watcher at ${gateway}`) =>
  site.client(id).connect(gateway).subscribe(`${prefix}job/#`)

export const command = (client, fields) => client.publish('$me/tx', JSON.stringify(fields))
export const begin = (client, id, options = {}) => command(client, { id, do: 'begin', ...options })
export const commit = (client, id, count) => command(client, { id, do: 'commit', count })
export const abort = (client, id) => command(client, { id, do: 'abort' })

/** Puts each payload in the transaction, on a topic of its own under `job/`. */
export function put(client, id, ...payloads) {
  for (const payload of payloads) client.publish(`$tx/${id}/job/${payload}`, payload)
  return client
}

export const answers = ({ arrivals }, id) =>
  arrivals
    .filter(({ topic }) => topic === '$me/tx')
    .map(({ payload }) => JSON.parse(payload))
    .filter((answer) => id === undefined || answer.id === id)

/** Each state once, in the order in which it was first told. */
export const states = (client, id) => [...new Set(answers(client, id).map(({ state }) => state))]
export const outcomes = (client, id) => states(client, id).filter((state) => /committed|aborted/.test(state))
export const reason = (client, id) => answers(client, id).at(-1)?.reason

export const got = ({ arrivals }) =>
  arrivals.filter(({ topic }) => !topic.startsWith('$me/')).map(({ payload }) => payload)

/** The user property `tx` of the message with that payload. */
export const triggerOf = ({ arrivals }, payload) => arrivals.find((each) => each.payload === payload).tx

/** Where the office, the van and a third client are: together, in a mesh, and across an uplink each way. */
export const LAYOUTS = [
  ['at one gateway', { mesh: ['hall'] }, ['hall', 'hall', 'hall']],
  ['in a mesh', { mesh: ['hall', 'yard', 'shed'] }, ['hall', 'yard', 'shed']],
  ['down an uplink', { mesh: ['hall', 'yard'], uplinks: { cab: 'yard' } }, ['hall', 'cab', 'yard']],
  ['up an uplink', { mesh: ['hall', 'yard'], uplinks: { cab: 'yard' } }, ['cab', 'hall', 'yard']],
]
