import { isGeneratedHash, isPasswordHash } from '../../auth/password-hash.ts'
import { quote } from '../../base/refusal.ts'
import { ConfigError } from '../../config/config-error.ts'
import { readTextFile } from '../../config/read-text-file.ts'
import { name as nameSchema } from '../../site/setting-schemas.ts'

const MAX_PROBLEMS_SHOWN = 20

interface PasswordRow {
  name: string
  passwordHash: string
  /** The file and line, for errors. */
  where: string
}

/** Reads Mosquitto's `name:hash` lines. Throws `ConfigError`, which never repeats what may be a password. */
export function readPasswordFile(file: string): PasswordRow[] {
  const rows = new Map<string, PasswordRow>()
  const problems: string[] = []
  for (const [index, line] of readTextFile(file).split('\n').entries()) {
    if (/^\s*(#|$)/.test(line)) continue
    const where = `${file}:${index + 1}`
    const [written = '', ...rest] = line.split(':')
    const name = written.trim()
    const passwordHash = rest.join(':').trim()
    const earlier = rows.get(name)
    const problem = rest.length === 0 ? 'expected name:hash.' : (nameProblem(name) ?? hashProblem(passwordHash))
    if (problem) problems.push(`${where}: ${problem}`)
    else if (!earlier) rows.set(name, { name, passwordHash, where })
    else if (earlier.passwordHash !== passwordHash) {
      problems.push(`${where}: ${quote(name)} has another password at ${earlier.where}. Keep one line.`)
    }
  }
  if (problems.length > 0) throw new ConfigError([...problems.slice(0, MAX_PROBLEMS_SHOWN), 'Nobody was added.'])
  if (rows.size === 0) throw new ConfigError(`${file}: holds no users.`)
  return [...rows.values()]
}

function nameProblem(name: string): string | undefined {
  return nameSchema.safeParse(name).success ? undefined : 'a name is 1 to 200 characters, with no control characters.'
}

function hashProblem(hash: string): string | undefined {
  // A file cannot show that a password was made at random.
  if (isPasswordHash(hash) && !isGeneratedHash(hash)) return undefined
  if (/^\$[67]\$/.test(hash)) return 'the hash is damaged, cut short, or has over 1,000,000 iterations.'
  if (/^\$\w+\$/.test(hash)) return 'only $6$ and $7$ hashes can be read. Add this user with "waypost user add".'
  return 'the password is not hashed. Run "mosquitto_passwd -U" on a copy of the file first.'
}
