import type { IncomingMessage } from 'node:http'
import { HttpError } from './reply.ts'

/** A form on another site cannot send this type, and a script there cannot without asking first. */
export async function readJsonBody(request: IncomingMessage, maxBytes: number): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'send the body as Content-Type: application/json.')
  }
  const tooLarge = new HttpError(413, `this request's body may take ${maxBytes} bytes at most.`)
  const chunks: Buffer[] = []
  let bytes = 0
  await new Promise((resolve, reject) => {
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length
      if (bytes <= maxBytes) chunks.push(chunk)
      else reject(tooLarge)
    })
    request.on('end', resolve).on('error', () => reject(new HttpError(400, 'the request was cut short.')))
  })
  try {
    return bytes === 0 ? {} : JSON.parse(Buffer.concat(chunks).toString())
  } catch {
    throw new HttpError(400, 'the body is not JSON.')
  }
}
