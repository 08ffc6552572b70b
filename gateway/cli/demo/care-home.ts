/** Metres on the ground floor. */
export interface Point {
  x: number
  y: number
}

/** Each room has a receiver of the same name at its centre. */
export const rooms = {
  hall: { x: 0, y: 0 },
  lounge: { x: 6, y: 0 },
  kitchen: { x: 6, y: 6 },
  bedroom: { x: 0, y: 6 },
} satisfies Record<string, Point>

export type Room = keyof typeof rooms
export const roomNames = Object.keys(rooms) as Room[]

export const gatewayNames = ['hall', 'lounge', 'bedroom'] as const
export type GatewayName = (typeof gatewayNames)[number]

/** The gateway to which a client in this room connects. */
export function gatewayFor(room: Room): GatewayName {
  return room === 'kitchen' ? 'lounge' : room
}

export const HANDSET_ID = 'handset-7'
export const BADGE = { name: 'badge-7', address: 'c4:7c:8d:6a:10:07' }
export const FRIDGE = { name: 'fridge', address: 'a4:c1:38:05:8e:e9', at: { x: 7.5, y: 7 } }

export function placeOf(room: Room): string {
  return `home.ground.${room}`
}

/** The content of the home's site.yaml. */
export const site = {
  places: { 'home.ground': { kind: 'floor' }, ...Object.fromEntries(roomNames.map((room) => [placeOf(room), {}])) },
  receivers: Object.fromEntries(roomNames.map((room) => [room, { place: placeOf(room) }])),
  devices: {
    [BADGE.name]: { address: BADGE.address, carriedBy: HANDSET_ID },
    [FRIDGE.name]: { address: FRIDGE.address, place: placeOf('kitchen') },
  },
}
