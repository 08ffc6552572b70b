const MAX_PREFIX_LENGTH = 128

/** A topic's first levels, or fewer if they are long. The empty prefix stands for every topic. */
export function prefixOf(topic: string, levels: number): string {
  const prefix = topic.split('/', levels).join('/')
  return prefix.length > MAX_PREFIX_LENGTH ? prefixOf(topic, levels - 1) : prefix
}

/** Whether the topic filter can match a topic that starts with those levels. */
export function mayMatch(filter: string, prefix: string): boolean {
  if (prefix === '') return true
  if (prefix[0] === '$' && filter[0] !== '$') return false
  const wanted = filter.split('/')
  for (const [depth, level] of prefix.split('/').entries()) {
    if (wanted[depth] === '#') return true
    if (wanted[depth] !== '+' && wanted[depth] !== level) return false
  }
  return true
}

/** The topic filter for a prefix. That of the empty prefix leaves out `$` topics, as every filter must. */
export function filterFor(prefix: string): string {
  return prefix === '' ? '#' : `${prefix}/#`
}
