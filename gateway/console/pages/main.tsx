import './base.css'
import './console.css'
import { type JSX, render } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { Me } from '../api/visit.ts'
import { call, LOGGED_OUT, useAction } from './api.ts'
import { Field, Form, Problem } from './controls.tsx'
import { pages } from './pages.ts'

function Login({ onLogin }: { onLogin(me: Me): void }): JSX.Element {
  return (
    <main class="login card">
      <h1 class="brand">
        <img src="/icon.svg" alt="" /> Waypost
      </h1>
      <Form action="Log in" onSubmit={(fields) => call<Me>('POST /api/login', fields).then(onLogin)}>
        <Field label="User" name="user" autocomplete="username" required />
        <Field label="Password" name="password" type="password" autocomplete="current-password" required />
      </Form>
    </main>
  )
}

function useAddress(): [path: string | undefined, item: string | undefined] {
  const [hash, setHash] = useState(location.hash)
  useEffect(() => {
    const follow = (): void => setHash(location.hash)
    follow()
    addEventListener('hashchange', follow)
    return () => removeEventListener('hashchange', follow)
  }, [])
  const [path, item] = hash.slice(1).split('/')
  try {
    return [path, item && decodeURIComponent(item)]
  } catch {
    return [path, undefined]
  }
}

function Console({ me, onLogout }: { me: Me; onLogout(): void }): JSX.Element {
  const [path, item] = useAddress()
  const { error, run } = useAction()
  const allowed = pages.filter(({ adminOnly }) => !adminOnly || me.role === 'admin')
  const page = allowed.find((each) => each.path === path) ?? pages[0]
  useEffect(() => {
    document.title = `${page.title} · ${me.gateway} · Waypost`
  }, [page, me])
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="/icon.svg" alt="" /> Waypost
        </span>
        <nav>
          {allowed.map((each) => (
            <a key={each.path} href={`#${each.path}`} aria-current={each === page ? 'page' : undefined}>
              {each.title}
            </a>
          ))}
        </nav>
        <span class="who quiet">
          {me.user} at {me.gateway}
        </span>
        <button type="button" onClick={() => run(() => call('POST /api/logout').then(onLogout))}>
          Log out
        </button>
      </header>
      <main>
        <Problem text={error} />
        <page.View me={me} item={item} />
      </main>
    </>
  )
}

function App(): JSX.Element | null {
  /** `null` until the gateway has said. */
  const [me, setMe] = useState<Me | undefined | null>(null)
  useEffect(() => {
    const forget = (): void => setMe(undefined)
    addEventListener(LOGGED_OUT, forget)
    call<Me>('GET /api/me').then(setMe, forget)
  }, [])
  if (me === null) return null
  return me ? <Console me={me} onLogout={() => setMe(undefined)} /> : <Login onLogin={setMe} />
}

render(<App />, document.body)
