import { useCallback, useEffect, useState } from 'preact/hooks'
import type { WatchedMessage } from '../../services/watches.ts'

/** Longer than a long poll. */
const PATIENCE_MS = 20_000
export const LOGGED_OUT = 'waypost-logged-out'

/** `route` is as in docs/reference/api.md. Rejects with a message for people. */
export async function call<Answer>(route: string, input: object = {}): Promise<Answer> {
  const [method = '', path = ''] = route.split(' ')
  const body = method === 'GET' ? {} : { body: JSON.stringify(input), headers: { 'content-type': 'application/json' } }
  const response = await fetch(path, { method, ...body, signal: AbortSignal.timeout?.(PATIENCE_MS) }).catch(() => {
    throw new Error('the gateway does not answer.')
  })
  if (response.status === 401) dispatchEvent(new Event(LOGGED_OUT))
  const answer = await response.json().catch(() => ({ error: `the gateway answered with status ${response.status}.` }))
  if (!response.ok) throw new Error(answer.error)
  return answer
}

interface Polled<Answer> {
  /** The latest, which stays while there is an `error`. */
  data?: Answer | undefined
  error?: string | undefined
  refresh(): void
}

/** Asks again and again, while the page is in view. */
export function usePoll<Answer>(route: string, everyMs: number, input: object = {}): Polled<Answer> {
  const [state, setState] = useState<Omit<Polled<Answer>, 'refresh'>>({})
  const [round, setRound] = useState(0)
  const body = JSON.stringify(input)
  useEffect(() => {
    let stopped = false
    let timer: number | undefined
    const ask = async (): Promise<void> => {
      if (!document.hidden) {
        const news = await call<Answer>(route, JSON.parse(body)).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error: error.message }),
        )
        if (!stopped) setState((before) => ({ ...before, ...news }))
      }
      if (!stopped) timer = window.setTimeout(ask, document.hidden ? Math.min(everyMs, 1000) : everyMs)
    }
    void ask()
    return () => {
      stopped = true
      clearTimeout(timer)
    }
  }, [route, everyMs, body, round])
  return { ...state, refresh: useCallback(() => setRound((count) => count + 1), []) }
}

export interface Watched {
  /** The latest, oldest first. */
  messages: WatchedMessage[]
  open: boolean
  error?: string
}

export function useWatch(filter: string, keep: number, sites: 'own' | 'all'): Watched {
  const [state, setState] = useState<Watched>({ messages: [], open: false })
  useEffect(() => {
    let stopped = false
    setState({ messages: [], open: false })
    const opening = call<{ id: string }>('POST /api/watch', { filters: [filter], sites })
    const follow = async (watch: object): Promise<void> => {
      for (let fresh: WatchedMessage[] = []; !stopped; ) {
        const added = fresh
        setState(({ messages }) => ({ messages: [...messages, ...added].slice(-keep), open: true }))
        fresh = (await call<{ messages: WatchedMessage[] }>('POST /api/watch/next', watch)).messages
      }
    }
    opening.then(follow).catch(({ message }) => {
      if (!stopped) setState(({ messages }) => ({ messages, open: false, error: message }))
    })
    return () => {
      stopped = true
      // A watch that cannot be closed lapses by itself.
      opening.then((watch) => call('DELETE /api/watch', watch)).catch(() => {})
    }
  }, [filter, keep, sites])
  return state
}

/** Runs what a button or form does, and keeps its error for showing. */
export function useAction(): { busy: boolean; error: string | undefined; run(act: () => Promise<unknown>): void } {
  const [state, setState] = useState<{ busy: boolean; error: string | undefined }>({ busy: false, error: undefined })
  const run = (act: () => Promise<unknown>): void => {
    setState({ busy: true, error: undefined })
    act().then(
      () => setState({ busy: false, error: undefined }),
      (error: Error) => setState({ busy: false, error: error.message }),
    )
  }
  return { ...state, run }
}
