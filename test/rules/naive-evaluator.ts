// What docs/reference/rules.md says of each operator and policy, written for a judge who has every input at hand, in order.
// An input is { n, topic, key, value, at }. An outcome is a line such as "k1 3,5" or "k1 raised 3".

const numbers = (inputs) =>
  inputs
    .map(({ n }) => n)
    .sort((a, b) => a - b)
    .join()
const between = (inputs, topic, from, to) =>
  inputs.some((each) => each.topic === topic && each.at > from && each.at < to)

/** Two steps, `a` and `b`. `isOpen(first, at)` says whether a match that `first` began still stands. */
function pairs(inputs, policy, { eitherOrder, isOpen, fits = () => true }) {
  const outcomes = []
  let unused = []
  for (const input of inputs.filter(({ topic }) => topic === 'a' || topic === 'b')) {
    const standing = unused.filter((first) => isOpen(first, input.at))
    unused = policy === 'cumulative' && standing[0] !== unused[0] ? [] : standing
    const partners = unused.filter((first) => first.topic !== input.topic && fits(first, input))
    const groups = {
      chronicle: partners.slice(0, 1).map((each) => [each]),
      recent: partners.slice(-1).map((each) => [each]),
      sliding: partners.map((each) => [each]),
      cumulative: partners.length > 0 ? [partners] : [],
    }[policy]
    for (const group of groups) outcomes.push(numbers([...group, input]))
    unused = unused.filter((each) => !groups.flat().includes(each))
    const mayBegin = (eitherOrder || input.topic === 'a') && (groups.length === 0 || policy === 'sliding')
    if (mayBegin) unused = policy === 'recent' ? [input] : [...unused, input]
  }
  return outcomes
}

function unanswered(inputs, policy, within) {
  const calls = inputs.filter(({ topic }) => topic === 'a')
  const isUnanswered = ({ at }) => !between(inputs, 'c', at, at + within)
  if (policy === 'recent')
    return calls
      .filter((call) => isUnanswered(call) && !between(inputs, 'a', call.at, call.at + within))
      .map(({ n }) => `${n}`)
  if (policy !== 'cumulative') return calls.filter(isUnanswered).map(({ n }) => `${n}`)
  const groups = []
  for (const call of calls) {
    const first = groups.at(-1)?.[0]
    if (first && call.at < first.at + within && !between(inputs, 'c', first.at, call.at)) groups.at(-1).push(call)
    else groups.push([call])
  }
  return groups.filter(([first]) => isUnanswered(first)).map(numbers)
}

function spells(inputs, forSeconds) {
  const own = inputs.filter(({ topic }) => topic === 'a')
  return own.flatMap((first, index) => {
    if (first.value <= 3 || own[index - 1]?.value > 3) return []
    const end = own.slice(index).find(({ value }) => value <= 3)
    if (end && end.at < first.at + forSeconds) return []
    return end ? ['raised', 'cleared'] : ['raised']
  })
}

function windows(inputs, over, meets) {
  const own = inputs.filter(({ topic }) => topic === 'a')
  const moments = own.flatMap(({ at }) => [at, at + over]).sort((a, b) => a - b)
  const states = moments.map((now) => {
    const values = own.filter(({ at }) => at <= now && at + over > now).map(({ value }) => value)
    return values.length > 0 && meets(values)
  })
  return states.flatMap((met, index) => (met === (states[index - 1] ?? false) ? [] : met ? 'raised' : 'cleared'))
}

const [a, b, c] = ['a', 'b', 'c'].map((topic) => ({ topic }))
/** Inputs come on whole seconds, so no deadline falls on one. */
const WITHIN = 3.5
const within = `${WITHIN * 1000}ms`
const isYoung = (first, at) => at - first.at < WITHIN
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length
const windowed = (having, meets) => ({
  rule: { when: a, over: within, of: 'value', having },
  judge: (inputs) => windows(inputs, WITHIN, meets),
})

const withPolicy = (consume) => ({
  [`sequence, ${consume}`]: {
    rule: { sequence: [a, b], within, consume },
    judge: (inputs) => pairs(inputs, consume, { isOpen: isYoung }),
  },
  [`all, ${consume}`]: {
    rule: { all: [a, b], within, consume },
    judge: (inputs) => pairs(inputs, consume, { isOpen: isYoung, eitherOrder: true }),
  },
  [`not between, ${consume}`]: {
    rule: { sequence: [a, { not: c }, b], consume },
    judge: (inputs) => pairs(inputs, consume, { isOpen: (first, at) => !between(inputs, 'c', first.at, at) }),
  },
  [`not after, ${consume}`]: {
    rule: { sequence: [a, { not: c }], within, consume },
    judge: (inputs) => unanswered(inputs, consume, WITHIN),
  },
})

export const cases = {
  when: {
    rule: { when: { ...a, where: 'value > 3' } },
    judge: (inputs) => inputs.filter(({ topic, value }) => topic === 'a' && value > 3).map(({ n }) => `${n}`),
  },
  any: { rule: { any: [a, b] }, judge: (inputs) => inputs.filter(({ topic }) => topic !== 'c').map(({ n }) => `${n}`) },
  for: { rule: { when: { ...a, where: 'value > 3' }, for: within }, judge: (inputs) => spells(inputs, WITHIN) },
  count: windowed('count >= 2', (values) => values.length >= 2),
  mean: windowed('mean > 4', (values) => mean(values) > 4),
  min: windowed('min > 2', (values) => Math.min(...values) > 2),
  max: windowed('max > 6', (values) => Math.max(...values) > 6),
  'not before': {
    rule: { sequence: [{ not: c }, a], within },
    judge: (inputs) =>
      inputs.filter(({ topic, at }) => topic === 'a' && !between(inputs, 'c', at - WITHIN, at)).map(({ n }) => `${n}`),
  },
  'all with not': {
    rule: { all: [a, { not: c }], within },
    judge: (inputs) => unanswered(inputs, 'chronicle', WITHIN),
  },
  'a condition across events': {
    rule: { sequence: [{ ...a, as: 'first' }, b], within, where: 'e2.value > first.value' },
    judge: (inputs) =>
      pairs(inputs, 'chronicle', { isOpen: isYoung, fits: (first, second) => second.value > first.value }),
  },
  ...Object.assign({}, ...['chronicle', 'recent', 'sliding', 'cumulative'].map(withPolicy)),
}

/** In the judge's words. */
export function outcomeOf({ state, events }) {
  return state ?? numbers(events.map(({ payload }) => payload))
}
