const SPELLINGS = [
  /^[0-9a-f]{12}$/,
  /^[0-9a-f]{2}(?:[:\-_. ][0-9a-f]{2}){5}$/,
  /^[0-9a-f]{4}(?:[:\-. ][0-9a-f]{4}){2}$/,
]

/** `C4-7C-8D-6A-10-07`, `c47c8d6a1007` and `c47c.8d6a.1007` all give `c4:7c:8d:6a:10:07`. */
export function normaliseAddress(text: string): string | undefined {
  const spelling = text.trim().toLowerCase().replace(/^0x/, '')
  if (!SPELLINGS.some((pattern) => pattern.test(spelling))) return undefined
  return spelling.match(/[0-9a-f]{2}/g)?.join(':')
}
