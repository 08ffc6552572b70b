/** Whether a name fits a pattern such as `staff-*`, in which `*` stands for any text. */
export function fitsPattern(pattern: string, name: string): boolean {
  const [first = '', ...others] = pattern.split('*')
  const last = others.pop()
  if (last === undefined) return name === pattern
  if (!name.startsWith(first)) return false
  let at = first.length
  for (const part of others) {
    at = name.indexOf(part, at)
    if (at < 0) return false
    at += part.length
  }
  return name.length - last.length >= at && name.endsWith(last)
}
