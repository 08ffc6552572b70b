import type { Socket } from 'node:net'

const MAX_BYTES = 32_000_000

/** Each side of a control connection sends one JSON value and then ends its half. */
export function readJson(socket: Socket): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let bytes = 0
    socket.on('data', (chunk: Buffer) => {
      bytes += chunk.length
      if (bytes <= MAX_BYTES) chunks.push(chunk)
      else reject(new Error(`a control message may take ${MAX_BYTES / 1e6} MB at most.`))
    })
    socket.on('end', () => {
      try {
        resolve(JSON.parse(Buffer.concat(chunks).toString()))
      } catch {
        // The parser's own message would quote the text, which may hold a hash.
        reject(new Error(bytes === 0 ? 'the gateway closed without answering.' : 'a control message must be JSON.'))
      }
    })
    socket.on('error', reject)
    socket.on('close', () => reject(new Error('the control connection was closed.')))
  })
}
