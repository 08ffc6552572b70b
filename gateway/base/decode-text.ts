import { type Buffer, isUtf8 } from 'node:buffer'
// Node 20's own TextDecoder takes Windows-1252 for Latin-1, and so loses € and curly quotes.
import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js'

/** A user's file as text: UTF-8 or UTF-16, with or without a byte order mark, or Windows-1252 as Excel saves it. */
export function decodeText(bytes: Buffer): string {
  return legacyHookDecode(bytes, encodingIfUnmarked(bytes))
}

/** The Encoding Standard leaves this to its caller. Statistical guessers misread short files, and names with them. */
function encodingIfUnmarked(bytes: Buffer): string {
  if (bytes[0] === 0) return 'utf-16be'
  if (bytes[1] === 0) return 'utf-16le'
  return isUtf8(bytes) ? 'utf-8' : 'windows-1252'
}

/** For input that may never end, and may begin with a serial line's noise. It is UTF-8 unless it is marked. */
export async function* decodeTextStream(chunks: AsyncIterable<Buffer>): AsyncIterable<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  for await (const chunk of chunks) {
    // Noise may look like a mark, but lacks the zero byte of the ASCII character after it.
    decoder ??= new TextDecoder((chunk.subarray(2, 4).includes(0) && getBOMEncoding(chunk)) || 'utf-8')
    yield decoder.decode(chunk, { stream: true })
  }
}
