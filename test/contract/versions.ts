import { describe, test } from 'vitest'

/**
 * Declares the same tests for MQTT 3.1.1 and 5. `statement` names a test with the OASIS statements that it checks:
 * those of 3.1.1, then after a `|` those of 5 if they are numbered differently.
 */
export function inBothVersions(declare) {
  describe.concurrent.each([
    ['3.1.1', 4],
    ['5', 5],
  ])('MQTT %s', (_name, version) => {
    declare(version, (numbers, title, body) => statement(numbers.split('|').at(version === 5 ? -1 : 0), title, body))
  })
}

export function statement(numbers, title, body) {
  const labels = numbers.match(/\S+/g).map((number) => `[MQTT-${number}]`)
  test.concurrent(`${labels.join('')} ${title}`, body)
}
