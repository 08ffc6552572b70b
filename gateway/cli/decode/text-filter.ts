import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'

/** Text in, in pieces of any size; text out. `warn` takes a line number and what is wrong there. */
type TextFilter = (input: AsyncIterable<string>, warn: (line: number, problem: string) => void) => AsyncIterable<string>

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'no such file',
  EACCES: 'no permission to read it',
  EISDIR: 'it is a folder, not a file',
}

/** Streams a file, or standard input, through a filter to standard output. Gives the exit code. */
export async function runTextFilter(file: string | undefined, filter: TextFilter): Promise<number> {
  const path = file === '-' ? undefined : file
  const name = path ?? 'standard input'
  const input = decodeText(path === undefined ? process.stdin : createReadStream(path))
  const output = filter(input, (line, problem) => console.error(`${name}:${line}: ${problem}`))
  try {
    // Ending a socket would close it for the commands that share it.
    await pipeline(output, process.stdout, { end: false })
    return 0
  } catch (error) {
    const { code = '', syscall, message } = error as NodeJS.ErrnoException
    // The reader has all it wants, as with `| head`.
    if (code === 'EPIPE') return 0
    console.error(`${syscall === 'write' ? 'standard output' : name}: ${FILE_PROBLEMS[code] ?? message}`)
    return 1
  }
}

async function* decodeText(chunks: AsyncIterable<Buffer>): AsyncIterable<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(encodingOf(chunk))
    yield decoder.decode(chunk, { stream: true })
  }
}

/** PowerShell saves redirected output as UTF-16. Line noise may look like its mark, so an ASCII character must follow. */
function encodingOf(start: Buffer): string {
  const hex = start.subarray(0, 4).toString('hex')
  if (/^fffe..00/.test(hex)) return 'utf-16le'
  return hex.startsWith('feff00') ? 'utf-16be' : 'utf-8'
}
