import fc from 'fast-check'
import { expect, test } from 'vitest'
import { topicMatches } from '../../gateway/filters/topic.ts'
import { channelSubject, subjectsFor, subjectsOfOrigin } from '../../gateway/transport/nats/channels.ts'
import { retainedSubject, retainedSubjectsFor } from '../../gateway/transport/nats/subjects.ts'
import { subjectMatches } from '../../simulator/memory-cluster.ts'

const channelsFor = (topics) =>
  subjectsFor(
    topics.map((topic) => ({ topic })),
    [],
  )

const level = fc.oneof(fc.constantFrom('a', 'b', '', '*', '>', '_', 'a.b', 'a b', 'é'), fc.nat(99).map(String))
/** Also about the depth from which retained subjects run the levels together. */
const levels = fc.oneof(
  fc.array(level, { minLength: 1, maxLength: 5 }),
  fc.array(level, { minLength: 14, maxLength: 19, size: 'max' }),
)
/** A topic, and a filter made from it by wildcards. */
const pair = fc
  .tuple(levels, fc.array(fc.nat(19), { maxLength: 6 }), fc.option(fc.nat(19), { freq: 2 }))
  .map(([named, pluses, cut]) => {
    const filter = named.map((name, at) => (pluses.includes(at) ? '+' : name))
    const open = cut === null ? filter : [...filter.slice(0, cut % (named.length + 1)), '#']
    return { topic: named.join('/'), filter: open.join('/') }
  })

test('every topic that a filter matches is in its channels and its retained subjects', () => {
  const check = (pairs) => {
    const channels = channelsFor(pairs.map(({ filter }) => filter))
    expect(channels.length).toBeLessThanOrEqual(16)
    for (const { topic, filter } of pairs) {
      expect(topicMatches(filter, topic)).toBe(true)
      const [subject, retained] = [channelSubject(topic, 'oak@1'), retainedSubject(topic)]
      for (const each of [subject, retained]) expect(each).toMatch(/^\w+(\.\w+)+$/)
      expect(channels.some((channel) => subjectMatches(channel, subject))).toBe(true)
      expect(subjectMatches(retainedSubjectsFor(filter), retained)).toBe(true)
      expect(['oak@1', 'elm@1'].map((origin) => subjectMatches(subjectsOfOrigin(origin)[0], subject))).toEqual([
        true,
        false,
      ])
    }
  }
  fc.assert(fc.property(fc.array(pair, { minLength: 1, maxLength: 4 }), check), { seed: 11, numRuns: 200 })
  // With no `#` near the top, so that no one filter covers the rest and the channels must be widened.
  const narrow = pair.filter(({ filter }) => !/^(\+\/)*[#+]/.test(filter))
  fc.assert(fc.property(fc.array(narrow, { minLength: 17, maxLength: 30 }), check), { seed: 11, numRuns: 20 })
})

test('channels are no wider than they need be', () => {
  expect(channelsFor([])).toEqual([])
  expect(channelsFor(['alarm/#', 'alarm/fire', 'alarm/+/x'])).toEqual(channelsFor(['alarm/#']))
  expect(subjectMatches(channelsFor(['alarm/#'])[0], channelSubject('job/1', 'oak@1'))).toBe(false)
  expect(channelsFor(Array.from({ length: 40 }, (_, room) => `door/${room}`))).toEqual(channelsFor(['door/#']))
})
