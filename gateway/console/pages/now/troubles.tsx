import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import type { Overview, Trouble } from '../../api/overview.ts'
import { linkTo } from '../address.ts'
import { Tag, type Tone } from '../controls.tsx'
import { type Names, useNames } from '../names.tsx'

const FIRST_SHOWN = 8

const kinds: Record<Trouble['kind'], { tone: Tone; tag: string; page: string }> = {
  gateway: { tone: 'bad', tag: 'Gateway down', page: 'gateways' },
  van: { tone: 'warn', tag: 'Out of reach', page: 'gateways' },
  health: { tone: 'bad', tag: 'Gateway fault', page: 'gateways' },
  rule: { tone: 'bad', tag: 'Rings nobody', page: 'rules' },
  radio: { tone: 'bad', tag: 'Radio down', page: 'radios' },
  key: { tone: 'bad', tag: 'Unreadable', page: 'devices' },
  silent: { tone: 'warn', tag: 'Not heard', page: 'devices' },
  locating: { tone: 'warn', tag: 'Locating', page: 'radios' },
  battery: { tone: 'warn', tag: 'Low battery', page: 'devices' },
}

function detailOf({ kind, text, since, place, silences }: Trouble, names: Names): string {
  const isGateway = kind === 'gateway' || kind === 'van'
  return [
    place && names.place(place),
    kind === 'rule' && 'A step of this rule names no handset or user who may be told.',
    kind === 'key' ? `its key is ${text}, so its readings and presses are lost` : text,
    since ? `${isGateway ? 'since' : 'last heard'} ${names.time(since)}` : kind === 'silent' && 'not heard yet',
    silences && `${silences} ${silences === 1 ? 'device is' : 'devices are'} silent because of it`,
  ]
    .filter(Boolean)
    .join(' · ')
}

export function Troubles({ troubles, moreTroubles }: Overview): JSX.Element {
  const names = useNames()
  const [isWhole, setWhole] = useState(false)
  if (troubles.length === 0) return <p class="card quiet">Nothing is known to be wrong.</p>
  const shown = isWhole ? troubles : troubles.slice(0, FIRST_SHOWN)
  return (
    <div class="card">
      <ul class="list troubles">
        {shown.map((trouble) => {
          const { kind, name, text } = trouble
          const { tone, tag, page } = kinds[kind]
          return (
            <li key={`${kind} ${name} ${text}`}>
              <Tag tone={tone}>{tag}</Tag>
              <div>
                <a href={linkTo(page, page === 'gateways' ? undefined : name)}>
                  {page === 'devices' ? names.device(name) : name}
                </a>
                <small>{detailOf(trouble, names)}</small>
              </div>
            </li>
          )
        })}
      </ul>
      {shown.length < troubles.length && (
        <div>
          <button type="button" onClick={() => setWhole(true)}>
            Show {troubles.length - shown.length} more
          </button>
        </div>
      )}
      {isWhole && moreTroubles > 0 && <a href="#devices">And {moreTroubles} more, among the devices</a>}
    </div>
  )
}
