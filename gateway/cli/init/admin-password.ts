import { randomInt } from 'node:crypto'
import { MAX_PASSWORD_BYTES } from '../../auth/logins.ts'
import { Prompts } from '../pairing/prompts.ts'
import { readPassword } from '../users/password-input.ts'

/** No two of them look alike. Twenty give 99 bits. */
const LETTERS = 'abcdefghjkmnpqrstuvwxyz23456789'

function generate(): string {
  const group = (): string => Array.from({ length: 5 }, () => LETTERS[randomInt(LETTERS.length)]).join('')
  return Array.from({ length: 4 }, group).join('-')
}

async function prompt(admin: string): Promise<string> {
  const prompts = new Prompts()
  try {
    for (;;) {
      const typed = await prompts.askHidden(`A password for "${admin}", or Enter to have one made: `)
      if (Buffer.byteLength(typed) > MAX_PASSWORD_BYTES) console.error('That is too long.')
      else if (typed === '' || typed === (await prompts.askHidden('Again: '))) return typed
      else console.error('The two differ.')
    }
  } finally {
    prompts.close()
  }
}

export async function adminPassword(admin: string, piped: boolean): Promise<{ bytes: Buffer; generated: boolean }> {
  if (piped) return { bytes: await readPassword(), generated: false }
  const typed = process.stdin.isTTY ? await prompt(admin) : ''
  return { bytes: Buffer.from(typed || generate()), generated: typed === '' }
}
