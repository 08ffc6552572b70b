import type { Qos } from '../gateway/log/publication.ts'

/** What could be seen from outside the gateways. Times are the simulator's, in milliseconds. */
export type Happening = { atMs: number } & (
  | { type: 'connect'; client: string; gateway: string; cleanStart: boolean; persistent: boolean }
  | { type: 'connack'; client: string; gateway: string; present: boolean }
  | { type: 'closed'; client: string; gateway: string; by: 'client' | 'gateway' }
  | { type: 'subscribe'; client: string; filter: string; qos: Qos }
  | { type: 'suback'; client: string; filter: string }
  | { type: 'unsubscribe'; client: string; filter: string }
  | { type: 'unsuback'; client: string; filter: string }
  /** Also each time that it is sent again. */
  | { type: 'publish'; client: string; gateway: string; topic: string; payload: string; qos: Qos }
  /** PUBACK or PUBREC has reached the publisher. */
  | { type: 'puback'; client: string; gateway: string; payload: string }
  /** Handed to the application: a QoS 2 repeat with a held packet id is not. */
  | { type: 'deliver'; client: string; gateway: string; topic: string; payload: string; qos: Qos; retain: boolean }
  /** The client's PUBACK or PUBREC has reached a gateway that still had the session. */
  | { type: 'acknowledged'; client: string; gateway: string; topic: string; payload: string }
  /** `stop` is a clean one, as by SIGTERM. */
  | { type: 'crash' | 'stop' | 'start' | 'wipe' | 'clock-jump'; gateway: string }
  | { type: 'disk-full' | 'disk-freed' | 'disk-hung' | 'disk-resumed'; gateway: string }
  /** `one-way`: nothing passes from the first to the second. */
  | { type: 'stall' | 'one-way' | 'cut' | 'lossy' | 'heal'; between: [string, string] }
)

type WithoutTime<T> = T extends unknown ? Omit<T, 'atMs'> : never

export type Recorder = (happening: WithoutTime<Happening>) => void
