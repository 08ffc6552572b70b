import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { decodeTextStream } from '../../base/decode-text.ts'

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
  const input = decodeTextStream(path === undefined ? process.stdin : createReadStream(path))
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
