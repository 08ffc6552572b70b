import type { JSX } from 'preact'
import { useEffect } from 'preact/hooks'
import type { ShownRadio, ShownRadios } from '../../api/radios.ts'
import { linkTo } from '../address.ts'
import { call, usePoll } from '../api.ts'
import { Problem, Removal, Tag } from '../controls.tsx'
import { EntryHeading, Facts, inOrder } from '../entries.tsx'
import { List } from '../list.tsx'
import { useNames } from '../names.tsx'
import type { PageProps } from '../page-props.ts'
import { AdviceList } from './advice-list.tsx'
import { MAKES, RadioForm } from './radio-form.tsx'

const filters: Record<string, (radio: ShownRadio) => boolean> = {
  Offline: ({ problem }) => problem !== undefined,
  'Not heard yet': ({ waiting }) => waiting === true,
  'No place': ({ place }) => place === null,
}

function stateOf({ online, waiting }: ShownRadio): string {
  return online ? 'online' : waiting ? 'not heard yet' : 'offline'
}

function makeOf({ profile, isBuiltIn }: ShownRadio): string {
  return profile ? (MAKES.get(profile) ?? profile) : isBuiltIn ? "A gateway's own" : 'Publishes sightings'
}

function RadioState({ radio }: { radio: ShownRadio }): JSX.Element {
  const { problem, note, waiting } = radio
  return (
    <>
      <Tag tone={problem ? 'bad' : waiting || note ? 'warn' : 'good'}>{stateOf(radio)}</Tag>
      <small>{(problem ?? note)?.replace(/^./, (first) => first.toUpperCase())}</small>
    </>
  )
}

function Radio({ radio, isAdmin }: { radio: ShownRadio; isAdmin: boolean }): JSX.Element {
  const { receiver: name, place, lastSeen, gateway, host, port, settings, learnedGain } = radio
  const names = useNames()
  const remove = (): Promise<void> => call('DELETE /api/receivers', { name }).then(() => location.assign('#radios'))
  return (
    <>
      <EntryHeading list="Radios" title={name}>
        {isAdmin && (
          <a class="button" href={linkTo('radios', name, { edit: '1' })}>
            Change
          </a>
        )}
        {settings && (
          <Removal
            action="Remove"
            question={`Remove the radio ${name}? It will no longer locate anything.`}
            remove={remove}
          />
        )}
      </EntryHeading>
      <Facts
        facts={{
          State: <RadioState radio={radio} />,
          'Last heard': lastSeen && names.time(lastSeen),
          Place: place ? (
            <a href={linkTo('plan', undefined, { place })}>{names.place(place)}</a>
          ) : (
            'None, so it locates nothing'
          ),
          Make: makeOf(radio),
          'Heard by': gateway,
          Host: host && (port ? `${host}, port ${port}` : host),
          'Encryption key': host && (settings?.hasKey ? 'Set' : 'None'),
          Topic: settings?.topic,
          'Signal offset': settings?.offset && `${settings.offset} dB`,
          'Found to hear':
            learnedGain && `${Math.abs(learnedGain)} dB ${learnedGain > 0 ? 'louder' : 'fainter'} than those round it`,
          Locating: settings?.ignore && 'Gives readings only',
        }}
      />
    </>
  )
}

function RadioList({ radios, isAdmin }: { radios: ShownRadio[] | undefined; isAdmin: boolean }): JSX.Element {
  const names = useNames()
  return (
    <>
      <div class="heading">
        <h1>Radios</h1>
        {isAdmin && (
          <a class="button primary" href="#radios?add=1">
            Add a radio
          </a>
        )}
      </div>
      <List
        rows={radios && [...radios].sort((a, b) => inOrder(a.receiver, b.receiver))}
        keyOf={({ receiver }) => receiver}
        wordsOf={(radio) => [
          radio.receiver,
          radio.place ? names.place(radio.place) : '',
          radio.host,
          makeOf(radio),
          stateOf(radio),
        ]}
        filters={filters}
        columns={{
          Radio: ({ receiver }) => <a href={linkTo('radios', receiver)}>{receiver}</a>,
          State: (radio) => <RadioState radio={radio} />,
          Place: ({ place }) => place && names.place(place),
          Make: makeOf,
          'Last heard': ({ lastSeen }) => lastSeen && names.time(lastSeen),
        }}
        empty={
          isAdmin
            ? 'There is no radio yet. Put one in each room that you want to tell apart.'
            : 'There are no radios that you may see.'
        }
      />
    </>
  )
}

export function RadiosPage({ me, item, query }: PageProps): JSX.Element {
  const { data, error, refresh } = usePoll<ShownRadios>('GET /api/radios', 3000)
  useEffect(refresh, [item, query.edit, query.add])
  const isAdmin = me.role === 'admin'
  const radio = data?.radios.find(({ receiver }) => receiver === item)
  const advice = (data?.advice ?? []).filter(({ receivers }) => !radio || receivers.includes(radio.receiver))
  if (isAdmin && data && (radio ? query.edit : query.add)) {
    return (
      <>
        <EntryHeading list="Radios" title={item ?? 'Add a radio'} />
        <RadioForm
          key={item}
          {...(radio && { radio })}
          taken={data.radios}
          onClose={(name) => location.assign(linkTo('radios', name))}
        />
      </>
    )
  }
  return (
    <>
      <Problem text={error} />
      {radio ? <Radio radio={radio} isAdmin={isAdmin} /> : <RadioList radios={data?.radios} isAdmin={isAdmin} />}
      <AdviceList advice={advice} {...(radio && { shown: radio.receiver })} />
    </>
  )
}
