const PUBLISH_PREFIXES = /^(?:\$(?:tx|at)\/[^/]*\/)*/

/** The `$tx/<id>/` and `$at/<place>/` before a topic that is published on, or nothing. */
export function publishPrefixOf(topic: string): string {
  return PUBLISH_PREFIXES.exec(topic)?.[0] ?? ''
}
