// In a pattern `%` is any run of characters, `_` is any one, and a backslash makes the next one literal.

/** Rewrites what a user typed, with their own escape character or none. Undefined if an escape is left hanging. */
export function toLikePattern(typed: string, escapeCharacter: string | undefined): string | undefined {
  let pattern = ''
  let escaped = false
  for (const character of typed) {
    if (!escaped && character === escapeCharacter) {
      escaped = true
      continue
    }
    pattern += escaped || character === '\\' ? `\\${character}` : character
    escaped = false
  }
  return escaped ? undefined : pattern
}

/** How many of the pattern's characters may be tried at each position of a text: those after the first `%`. */
export function likeCost(pattern: string): number {
  for (let at = 0; at < pattern.length; at++) {
    if (pattern[at] === '%') return pattern.length - at - 1
    if (pattern[at] === '\\') at++
  }
  return 0
}

/** What every matching text starts with. */
export function likePrefix(pattern: string): string {
  let prefix = ''
  for (let at = 0; at < pattern.length && pattern[at] !== '%' && pattern[at] !== '_'; at++) {
    if (pattern[at] === '\\') at++
    prefix += pattern.charAt(at)
  }
  return prefix
}

/** Only the latest `%` is ever retried, so the work is at most the text's length times `likeCost`. */
export function likeMatches(pattern: string, text: string): boolean {
  let inPattern = 0
  let inText = 0
  let retryPattern = -1
  let retryText = 0
  while (inText < text.length) {
    const wanted = pattern[inPattern]
    const literalAt = wanted === '\\' ? inPattern + 1 : inPattern
    if (wanted === '%') {
      retryPattern = ++inPattern
      retryText = inText
      if (inPattern === pattern.length) return true
    } else if (wanted === '_') {
      inPattern++
      inText += characterWidth(text, inText)
    } else if (pattern[literalAt] === text[inText]) {
      inPattern = literalAt + 1
      inText++
    } else if (retryPattern >= 0) {
      retryText += characterWidth(text, retryText)
      inPattern = retryPattern
      inText = retryText
    } else {
      return false
    }
  }
  while (pattern[inPattern] === '%') inPattern++
  return inPattern === pattern.length
}

function characterWidth(text: string, at: number): number {
  return (text.codePointAt(at) as number) > 0xffff ? 2 : 1
}
