import { request } from 'node:http'

export const ANY_CONSOLE_PORT = { console: { listen: '127.0.0.1:0' } }

/** Where the gateway's console has been since it last started. */
export const consoleOf = (gateway) => [...gateway.log.matchAll(/The console is at (\S+)/g)].at(-1)[1]

export const basic = ({ username, password }) => ({
  authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`,
})

/** Calls a route such as `GET /api/me`. Unlike fetch, it sends any header. A body that is text goes as it is. */
export function callConsole(gateway, route, headers = {}, body = {}) {
  const [method, path] = route.split(' ')
  const payload = method === 'GET' ? '' : typeof body === 'string' ? body : JSON.stringify(body)
  const framing = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) }
  return new Promise((resolve, reject) => {
    const options = { method, headers: { ...framing, ...headers } }
    const sent = request(consoleOf(gateway) + path, options, async (response) => {
      const bytes = Buffer.concat(await response.toArray())
      const isJson = response.headers['content-type'] === 'application/json'
      resolve({
        status: response.statusCode,
        headers: response.headers,
        bytes,
        body: isJson ? JSON.parse(bytes) : `${bytes}`,
      })
    })
    sent.on('error', reject).end(payload)
  })
}

/** Gives the headers of a browser that has logged in. */
export async function logIn(gateway, { username, password }) {
  const { headers } = await callConsole(gateway, 'POST /api/login', {}, { user: username, password })
  return { cookie: headers['set-cookie'][0].split(';')[0] }
}
