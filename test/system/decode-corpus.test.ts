import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { decodeGpsStream } from '../../gateway/cli/decode-gps.ts'
import {
  corpusAdvertisements,
  corpusGpsLogs,
  corpusPath,
  metresApart,
  mismatches,
  parseJsonLines,
} from '../support/corpus.ts'

test('real advertisements decode to their known values, and those of other families to no wrong ones', () => {
  const captures = corpusAdvertisements()
  const command = ['dist/waypost.js', 'decode', 'ble', corpusPath('ble', 'advertisements.jsonl')]
  const readings = parseJsonLines(execFileSync(process.execPath, command, { encoding: 'utf8' }))

  expect(captures.some((capture) => capture.supported)).toBe(true)
  expect(readings).toHaveLength(captures.length)
  for (const [at, capture] of captures.entries()) {
    const due = Object.entries(capture.expect).filter(([name]) => capture.supported || name in readings[at])
    expect(mismatches(readings[at], Object.fromEntries(due)), capture.data).toEqual([])
  }
})

test.each(corpusGpsLogs())(
  'every fix of $name comes out once, to within a metre',
  async ({ path, fixes: expected }) => {
    const fixes = parseJsonLines(await text(decodeGpsStream([readFileSync(path, 'latin1')], () => {})))

    for (const known of expected) {
      // A receiver's clock may step back, so one time can have two fixes, at different places.
      const matching = fixes.filter((fix) => fix.time === known.time && metresApart(fix, known) < 1)
      expect(matching, known.time).toHaveLength(1)
    }
  },
)
