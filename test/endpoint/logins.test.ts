import { expect, test, vi } from 'vitest'
import { FairTurns } from '../../gateway/auth/fair-turns.ts'
import { LoginThrottle } from '../../gateway/auth/login-throttle.ts'
import { Logins, MAX_WAITING_FROM_ONE_ADDRESS } from '../../gateway/auth/logins.ts'
import { generatePassword, hashPassword } from '../../gateway/auth/password-hash.ts'
import { Reason } from '../../gateway/base/refusal.ts'
import { Registry } from '../../gateway/site/registry/registry.ts'
import { manualClock } from '../support/manual-clock.ts'

const turn = () => new Promise(setImmediate)

async function siteWithAnn() {
  const clock = manualClock()
  const registry = new Registry({ gateway: 'hall', clock, stored: [], save: () => {} })
  const passwordHash = await hashPassword(Buffer.from('right'))
  registry.set('users', 'ann', { role: 'handset', passwordHash, incarnation: '1' })
  const logins = new Logins(registry, clock)
  const login = (address, password, gone = () => false) =>
    logins.identify({ address }, { username: 'ann', password: Buffer.from(password) }, gone)
  return { clock, registry, logins, login }
}

test('each failure doubles the pause up to four seconds, however many guesses are sent at once', async () => {
  const clock = manualClock()
  const throttle = new LoginThrottle(clock)
  const checkedAtMs = []
  const guess = async () => {
    checkedAtMs.push(clock.monotonicMs())
    return 'wrong'
  }
  for (let count = 0; count < 9; count++) throttle.attempt('key', guess)
  for (let step = 0; step < 200; step++) {
    await turn()
    clock.advance(100)
  }
  expect(checkedAtMs).toEqual([0, 100, 300, 700, 1500, 3100, 6300, 10_300, 14_300])
})

test('a failure holds up its own address, even for the right password, and no other', async () => {
  const { clock, login } = await siteWithAnn()
  expect(await login('first', 'wrong')).toMatchObject({ reason: Reason.badCredentials })
  const admitted = vi.fn()
  const held = login('first', 'right').then(admitted)
  expect(await login('second', 'right')).toBe('ann')
  expect(admitted).not.toHaveBeenCalled()
  clock.advance(100)
  await held
  expect(admitted).toHaveBeenCalledWith('ann')
})

test('an address that fills its queue is refused, and others are not', async () => {
  const { login } = await siteWithAnn()
  await login('first', 'wrong')
  for (let count = 0; count < MAX_WAITING_FROM_ONE_ADDRESS; count++) login('first', 'wrong')
  expect(await login('first', 'wrong')).toMatchObject({ reason: Reason.serverBusy })
  expect(await login('second', 'right')).toBe('ann')
})

async function siteWithHandset() {
  const site = await siteWithAnn()
  const { password, passwordHash } = generatePassword()
  site.registry.set('users', 'handset', { role: 'handset', passwordHash, incarnation: '2' })
  const as = (username, text) =>
    site.logins.identify({ address: 'first' }, { username, password: Buffer.from(text) }, () => false)
  return { ...site, password, as }
}

/** A scrypt is done on another thread, so it cannot end within promise jobs alone. */
async function atOnce(login) {
  let outcome = 'waiting'
  login.then((value) => (outcome = value))
  for (let job = 0; job < 100; job++) await undefined
  return outcome
}

test('a generated password passes the slow logins that are waiting, even when they fill the queue', async () => {
  const { as, password } = await siteWithHandset()
  const slow = ['a', 'b', 'c', 'd'].map((name) => as(name, 'wrong'))
  expect(await atOnce(as('handset', password))).toBe('handset')
  for (let count = slow.length; count < MAX_WAITING_FROM_ONE_ADDRESS; count++) as('a', 'wrong')
  expect(await atOnce(as('handset', password))).toBe('handset')
  expect(await as('handset', 'wrong')).toMatchObject({ reason: Reason.serverBusy })
  await Promise.all(slow)
})

test('a wrong guess at a generated password is as slow as any, and holds up the next', async () => {
  const { as, password, clock } = await siteWithHandset()
  const guess = as('handset', generatePassword().password)
  expect(await atOnce(guess)).toBe('waiting')
  expect(await guess).toMatchObject({ reason: Reason.badCredentials })
  const held = as('handset', password)
  expect(await atOnce(held)).toBe('waiting')
  clock.advance(100)
  expect(await atOnce(held)).toBe('handset')
})

test('a password that is given gets the slow hash, however random it looks', async () => {
  expect(await hashPassword(Buffer.from(generatePassword().password))).toMatch(/^\$scrypt\$/)
})

test('a user who is removed while the password is hashed does not get in', async () => {
  const { registry, login } = await siteWithAnn()
  const outcome = login('first', 'right')
  registry.remove('users', 'ann')
  expect(await outcome).toMatchObject({ reason: Reason.badCredentials })
})

test('a certificate logs in the user that it names, whatever name the client gives', async () => {
  const { logins } = await siteWithAnn()
  const identify = (certificateName, username) => logins.identify({ certificateName }, { username }, () => false)
  expect(identify('ann', 'root')).toBe('ann')
  expect(identify('bob', 'ann')).toMatchObject({ reason: Reason.notAuthorized })
})

test('owners take turns', async () => {
  const turns = new FairTurns(1)
  const order = []
  await Promise.all([...'aaaab'].map((owner) => turns.run(owner, async () => order.push(owner))))
  expect(order.join('')).toBe('aabaa')
})
