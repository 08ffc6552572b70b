import { type ListedReceiver, RECEIVER_PREFIX } from '../../devices/receivers/receiver-statuses.ts'
import { formatDuration } from '../../filters/duration.ts'
import { escapeLevel } from '../../filters/topic.ts'
import type { ReceiverDefinition } from '../../site/receiver-definition.ts'
import type { LocatingAdvice } from '../../tracking/calibration/advice.ts'
import { type Call, noInput, route } from '../route.ts'

export interface ShownRadio extends ListedReceiver {
  /** It is a gateway's own. */
  isBuiltIn: boolean
  /** For admins: how many dB better than the others it has been found to hear. */
  learnedGain?: number
  /** For admins, as in site.yaml. A gateway's own radio need not be listed there. */
  settings?: Omit<ReceiverDefinition, 'key' | 'silentAfterMs'> & { hasKey: boolean; silentAfter: string | undefined }
}

export interface ShownRadios {
  radios: ShownRadio[]
  /** Only admins get any, since it names radios and rooms all over the site. */
  advice: LocatingAdvice[]
}

function settingsOf({ key, silentAfterMs, ...open }: ReceiverDefinition): NonNullable<ShownRadio['settings']> {
  const silentAfter = silentAfterMs === undefined ? undefined : formatDuration(silentAfterMs)
  return { ...open, silentAfter, hasKey: key !== undefined }
}

function radios({ core, visitor, mayRead }: Call): ShownRadios {
  const all = core.devices.receivers.statuses.list()
  const readable = all.filter(({ receiver }) => mayRead(RECEIVER_PREFIX + escapeLevel(receiver)))
  return {
    radios: readable.map(({ host, port, ...status }) => {
      const { receiver: name, profile } = status
      const isBuiltIn = profile === null && (name === core.name || core.registry.get('gateways', name) !== undefined)
      if (visitor.role !== 'admin') return { ...status, isBuiltIn }
      const definition = core.registry.get('receivers', name)
      const learnedGain = Math.round(core.tracker.learnedGainDb(name))
      return {
        ...status,
        host,
        port,
        isBuiltIn,
        ...(learnedGain !== 0 && { learnedGain }),
        ...(definition && { settings: settingsOf(definition) }),
      }
    }),
    advice: visitor.role === 'admin' ? core.tracker.advice() : [],
  }
}

export const radiosRoute = route('GET /api/radios', { for: 'user' }, noInput, radios)
