import { expect, test, vi } from 'vitest'
import { BaudSearch } from '../../adapters/gps/baud-search.ts'
import { manualClock } from '../support/manual-clock.ts'

function searching(baud) {
  const clock = manualClock()
  const search = new BaudSearch(baud)
  const line = { setBaud: vi.fn(), onSilence: vi.fn() }
  search.start(clock, line)
  function receiveAt(receiverBaud, seconds) {
    for (let second = 0; second < seconds; second++) {
      if (search.baud === receiverBaud) search.heard()
      clock.advance(1000)
    }
  }
  return { search, line, receiveAt }
}

test.each([4800, 9600, 19_200, 38_400, 57_600, 115_200])('auto settles on %i baud', (baud) => {
  const { search, line, receiveAt } = searching('auto')
  receiveAt(baud, 60)
  expect(search.baud).toBe(baud)
  expect(line.onSilence).not.toHaveBeenCalled()
})

test('a short pause keeps the rate, and a long one starts the search again', () => {
  const { search, line, receiveAt } = searching('auto')
  receiveAt(9600, 5)
  receiveAt(undefined, 10)
  expect(line.setBaud).not.toHaveBeenCalled()
  receiveAt(38_400, 60)
  expect(search.baud).toBe(38_400)
})

test('a fixed rate is never changed, but silence is reported', () => {
  const { line, receiveAt } = searching(4800)
  receiveAt(9600, 30)
  expect(line.setBaud).not.toHaveBeenCalled()
  expect(line.onSilence).toHaveBeenCalled()
})
