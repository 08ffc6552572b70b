import type { JSX } from 'preact'
import { useState } from 'preact/hooks'
import { encode } from 'uqr'
import { call, usePoll } from './api.ts'
import { Field, Form, Problem } from './controls.tsx'
import { isServer, reaches, setupFragment } from './handset/setup.ts'

/** A denser code is more than a phone reads from a screen. */
const MAX_QR_LENGTH = 1500

function QrCode({ text }: { text: string }): JSX.Element {
  const { size, data } = encode(text, { border: 4 })
  const squares = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x} ${y}h1v1h-1z` : '')))
  return (
    <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="QR code">
      <path d={squares.join('')} />
    </svg>
  )
}

function SetupCode({ user, link, onDone }: { user: string; link: string; onDone(): void }): JSX.Element {
  const isLoopback = /^(localhost|127\.|\[::1\])/.test(location.hostname)
  return (
    <section class="card narrow">
      <h2>Scan this with {user}</h2>
      {link.length <= MAX_QR_LENGTH ? <QrCode text={link} /> : <Problem text="Too many gateways for a QR code." />}
      <p>The code holds the handset's password, and is shown only now.</p>
      {isLoopback && <p class="quiet">It names this machine's loopback address, which a phone cannot reach.</p>}
      <div class="row">
        <button type="button" class="primary" onClick={onDone}>
          Done
        </button>
        <a href={link} target="_blank" rel="noreferrer">
          Open it in this browser
        </a>
      </div>
    </section>
  )
}

export function HandsetsPage(): JSX.Element {
  const { data, error } = usePoll<{ servers: string[] }>('GET /api/handsets/servers', 3_600_000)
  const [made, setMade] = useState<{ user: string; link: string }>()
  // A secure page may not open a plain WebSocket.
  const usable = data?.servers.filter((url) => location.protocol === 'http:' || url.startsWith('wss:'))
  const setUp = async ({ name, replace, reach = 'site', ...fields }: Record<string, string | undefined>) => {
    const servers = fields.servers?.split(/[\s,]+/).filter(Boolean) ?? []
    if (servers.length === 0 || !servers.every(isServer)) throw new Error('give each gateway as ws://… or wss://….')
    const login = await call<{ user: string; password: string }>('POST /api/handsets', { name, replace: !!replace })
    setMade({ user: login.user, link: `${location.origin}/handset#${setupFragment({ ...login, servers, reach })}` })
  }
  return (
    <>
      <h1>Set up a handset</h1>
      <Problem text={error} />
      {made && <SetupCode {...made} onDone={() => setMade(undefined)} />}
      {!made && usable && (
        <section class="card narrow">
          {usable.length === 0 && (
            <Problem text="No gateway has a WebSocket listener that this page may use. Add wss://0.0.0.0:8084 to mqtt.listen." />
          )}
          <Form action="Make its QR code" onSubmit={setUp}>
            <Field label="Name" name="name" hint="Its user and client id. A badge can be carried by it." required />
            <label class="field">
              Alarms from
              <select name="reach">
                {[...reaches].map(([value, { title }]) => (
                  <option key={value} value={value}>
                    {title}
                  </option>
                ))}
              </select>
            </label>
            <label class="field">
              Gateways, in the order to try them
              <textarea name="servers" rows={4} defaultValue={usable.join('\n')} spellcheck={false} />
            </label>
            <label class="check">
              <input type="checkbox" name="replace" /> It replaces the handset that has this name
            </label>
          </Form>
        </section>
      )}
    </>
  )
}
