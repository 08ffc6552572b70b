import { setTimeout as sleep } from 'node:timers/promises'
import { placeOf, type Room } from './care-home.ts'
import type { Handset } from './handset.ts'
import { COLD_C, type SimulatedHardware } from './simulated-hardware.ts'

const READING_PAUSE_MS = 800
const POLL_MS = 50
const WARM_C = 9.5

export interface Stage {
  hardware: SimulatedHardware
  handset: Handset
  /** The gateway that a client in this room connects to. */
  urlIn(room: Room): string
  /** Where the gateway has located the badge. */
  badgePlace(): string | undefined
  /** Resolves once a gateway has acknowledged it. */
  publish(topic: string, text: string): Promise<unknown>
  narrate(line: string): void
  signal: AbortSignal
}

/** Plays round after round, and rejects once `signal` aborts. It says what is done, never what arrives. */
export async function playStory(stage: Stage): Promise<never> {
  const { hardware, handset, narrate, signal } = stage
  const pause = (): Promise<void> => sleep(READING_PAUSE_MS, undefined, { signal })

  async function walkTo(room: Room): Promise<void> {
    narrate(`The carer walks to the ${room}.`)
    await hardware.walkTo(room, signal)
    while (stage.badgePlace() !== placeOf(room)) await sleep(POLL_MS, undefined, { signal })
    await pause()
  }

  async function raise(room: Room, kind: string, text: string): Promise<void> {
    narrate(`Alarm in the ${room}: "${text}"`)
    await stage.publish(`$at/${placeOf(room)}/alarm/${kind}`, text)
    await pause()
  }

  narrate('The carer is in the hall, and switches the handset on.')
  await handset.connect(stage.urlIn('hall'), signal)
  await pause()

  for (let round = 1; ; round++) {
    await walkTo('lounge')
    await raise('lounge', 'call', 'Ada would like a hand')
    await raise('bedroom', 'window', 'Window open')

    await walkTo('kitchen')
    narrate(`The fridge warms to ${WARM_C} °C.`)
    hardware.fridgeC = WARM_C
    await pause()
    hardware.fridgeC = COLD_C

    narrate('The handset drops off the network.')
    await handset.dropOut()
    await raise('kitchen', 'cooker', 'Hob left on')
    await walkTo('bedroom')
    await raise('kitchen', 'door', 'Back door open')
    await raise('bedroom', 'call', 'Ben is out of bed')

    narrate('The handset reconnects, without subscribing again.')
    await handset.connect(stage.urlIn('bedroom'), signal)
    await pause()
    narrate(`That was round ${round}.\n`)
    await walkTo('hall')
  }
}
