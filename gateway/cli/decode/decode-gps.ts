import { NmeaDecoder } from '../../../adapters/gps/nmea-decoder.ts'

export async function* decodeGpsStream(
  input: AsyncIterable<string>,
  warn: (line: number, problem: string) => void,
): AsyncIterable<string> {
  const lines: string[] = []
  const decoder = new NmeaDecoder({
    onFix: (fix) => lines.push(`${JSON.stringify(fix)}\n`),
    onMalformed: (cause, line) => warn(line, cause),
  })
  for await (const chunk of input) {
    decoder.push(chunk)
    yield lines.splice(0).join('')
  }
  decoder.end()
  yield lines.join('')
  if (decoder.soundSentences === 0) warn(1, 'no NMEA sentences found. Was it recorded at the right baud rate?')
}
