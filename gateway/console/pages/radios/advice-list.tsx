import type { JSX } from 'preact'
import type { LocatingAdvice } from '../../../tracking/calibration/advice.ts'
import { linkTo } from '../address.ts'
import { Tag } from '../controls.tsx'

const TAGS: Record<LocatingAdvice['kind'], string> = {
  loud: 'Too loud',
  deaf: 'Deaf',
  misplaced: 'Misplaced',
  alike: 'Rooms alike',
  unvisited: 'No visits',
  'no-radio': 'No radio',
}

/** What the locator has found. `shown` is the radio whose page this is. */
export function AdviceList({ advice, shown }: { advice: LocatingAdvice[]; shown?: string }): JSX.Element | null {
  if (advice.length === 0) return null
  return (
    <>
      <h2>For better locating</h2>
      <ul class="card list troubles">
        {advice.map(({ kind, level, receivers, message, fix }) => (
          <li key={`${kind} ${receivers}`}>
            <Tag tone={level === 'warning' ? 'warn' : 'plain'}>{TAGS[kind]}</Tag>
            <div>
              <div>{message}</div>
              <small>{fix}</small>
              <div class="row">
                {receivers
                  .filter((name) => name !== shown)
                  .map((name) => (
                    <a key={name} href={linkTo('radios', name)}>
                      {name}
                    </a>
                  ))}
              </div>
            </div>
          </li>
        ))}
      </ul>
    </>
  )
}
