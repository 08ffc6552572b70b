import { execFile } from 'node:child_process'
import { promisify } from 'node:util'

export type Command = [file: string, ...args: string[]]

/** `ip` and `nft` are in a folder that ordinary users do not search. */
const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` }

/** Before a command, makes it end with this process, however that ends. */
export const TIED: Command = ['setpriv', '--pdeathsig', 'KILL']

/** Gives what the program printed, and throws if it fails. */
export async function output([file, ...args]: Command): Promise<string> {
  return (await promisify(execFile)(file, args, { env, maxBuffer: 16 << 20 })).stdout
}
