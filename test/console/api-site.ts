import { basic, callConsole } from '../support/console-client.ts'

export const site = {
  places: { 'home.hall': { label: 'Hall' }, 'home.lounge': {} },
  receivers: { hall: { place: 'home.hall', offset: -4 } },
  devices: {
    fridge: { address: 'a4:c1:38:05:8e:e9', key: '7475a4a77584401780ffc3ee62dd353c', place: 'home.hall' },
    'say "hi"\\': { address: 'a4:c1:38:05:8e:ea', place: 'home.lounge' },
  },
}
export const as = (gateway, user) => (route, body) => callConsole(gateway, route, basic(user), body)
