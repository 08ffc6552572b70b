import { Buffer } from 'node:buffer'
import { createHash, createHmac, pbkdf2, randomBytes, scrypt, timingSafeEqual } from 'node:crypto'
import { promisify } from 'node:util'
import { HashingThread } from './hashing-thread.ts'

const KEY_BYTES = 64
const SALT_BYTES = 16
/** 16 MiB for each hash. */
const SCRYPT_COST = { N: 2 ** 14, r: 8, p: 1 }
const SCRYPT_SCHEME = 'scrypt$ln=14,r=8,p=1'
/** 144 bits, which nobody can search however cheap the hash is. */
const GENERATED_BYTES = 18
const GENERATED_SCHEME = 'generated'
const MAX_PBKDF2_ITERATIONS = 1_000_000
const HASH =
  /^\$(scrypt\$ln=14,r=8,p=1|generated|6|7\$([1-9]\d{0,6}))\$([A-Za-z0-9+/]{8,128}={0,2})\$([A-Za-z0-9+/]{86}==)$/

interface Hash {
  scheme: string
  iterations: number
  salt: Buffer
  key: Buffer
}

let thread: HashingThread | undefined

/** For a process that is short of memory. */
export function hashOnOneThread(): void {
  thread ??= new HashingThread()
}

export async function hashPassword(password: Uint8Array): Promise<string> {
  const salt = randomBytes(SALT_BYTES)
  return format(SCRYPT_SCHEME, salt, await scryptKey(password, salt))
}

/** The only source of a fast hash, so that no password that a person chose can get one. */
export function generatePassword(): { password: string; passwordHash: string } {
  const password = randomBytes(GENERATED_BYTES).toString('base64url')
  const salt = randomBytes(SALT_BYTES)
  return { password, passwordHash: format(GENERATED_SCHEME, salt, fastKey(Buffer.from(password), salt)) }
}

export function isGeneratedHash(text: string): boolean {
  return parse(text)?.scheme === GENERATED_SCHEME
}

/** Takes microseconds. A refusal must still wait for `verifyPassword`, or its speed would tell that the user exists. */
export function matchesGenerated(password: Uint8Array, text: string | undefined): boolean {
  const hash = text === undefined ? undefined : parse(text)
  const key = fastKey(password, hash?.salt ?? Buffer.alloc(SALT_BYTES))
  return hash?.scheme === GENERATED_SCHEME && timingSafeEqual(key, hash.key)
}

/** Whether `text` is from `hashPassword` or `generatePassword`, or is one of Mosquitto's: `$6$` (SHA-512) or `$7$` (PBKDF2). */
export function isPasswordHash(text: string): boolean {
  return parse(text) !== undefined
}

/** Always costs one scrypt, so that the time taken does not tell which users exist. */
export async function verifyPassword(password: Uint8Array, text: string | undefined): Promise<boolean> {
  const hash = text === undefined ? undefined : parse(text)
  const scrypted = await scryptKey(password, hash?.salt ?? Buffer.alloc(SALT_BYTES))
  if (!hash) return false
  if (hash.scheme === GENERATED_SCHEME) return matchesGenerated(password, text)
  return timingSafeEqual(hash.scheme === SCRYPT_SCHEME ? scrypted : await mosquittoKey(password, hash), hash.key)
}

function format(scheme: string, salt: Buffer, key: Buffer): string {
  return `$${scheme}$${salt.toString('base64')}$${key.toString('base64')}`
}

function parse(text: string): Hash | undefined {
  const [, scheme, iterations = 0, salt = '', key = ''] = HASH.exec(text) ?? []
  if (scheme === undefined || Number(iterations) > MAX_PBKDF2_ITERATIONS) return undefined
  return { scheme, iterations: Number(iterations), salt: Buffer.from(salt, 'base64'), key: Buffer.from(key, 'base64') }
}

function fastKey(password: Uint8Array, salt: Buffer): Buffer {
  return createHmac('sha512', salt).update(password).digest()
}

function scryptKey(password: Uint8Array, salt: Buffer): Promise<Buffer> {
  if (thread) return thread.scrypt(password, salt, KEY_BYTES, SCRYPT_COST)
  return new Promise((resolve, reject) => {
    scrypt(password, salt, KEY_BYTES, SCRYPT_COST, (error, key) => (error ? reject(error) : resolve(key)))
  })
}

async function mosquittoKey(password: Uint8Array, { scheme, iterations, salt }: Hash): Promise<Buffer> {
  if (scheme === '6') return createHash('sha512').update(password).update(salt).digest()
  return promisify(pbkdf2)(password, salt, iterations, KEY_BYTES, 'sha512')
}
