import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

// Below the ports that the system hands out, with a band for each worker: no other test takes one while its server restarts.
const FIRST_PORT = 12_000
const BANDS = 40
const BAND_SIZE = 500
const bandStart = FIRST_PORT + (Number(process.env.VITEST_POOL_ID ?? 0) % BANDS) * BAND_SIZE
let taken = randomInt(BAND_SIZE)

const isFree = (port) =>
  new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false))
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)))
  })

export async function freePort() {
  for (let tries = 0; tries < BAND_SIZE; tries++) {
    const port = bandStart + (taken++ % BAND_SIZE)
    if (await isFree(port)) return port
  }
  throw new Error(`No port is free among the ${BAND_SIZE} from ${bandStart}.`)
}

/** Puts a free port in place of port 0. */
export async function withFreePort(address) {
  return address.endsWith(':0') ? address.replace(/0$/, await freePort()) : address
}
