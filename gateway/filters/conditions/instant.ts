const iso8601 = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[+-]\d\d:?\d\d)?)?$/

/** Reads an ISO 8601 date or time as Unix milliseconds. With no zone it is UTC, so that all gateways agree. */
export function parseInstantMs(text: string): number | undefined {
  const parts = iso8601.exec(text)
  if (!parts) return undefined
  const [, date, time = '00:00', zone = 'Z'] = parts
  const instantMs = Date.parse(`${date}T${time}${zone}`)
  if (Number.isNaN(instantMs)) return undefined
  // Date.parse would take 30 February for a day in March.
  return new Date(`${date}T00:00Z`).toISOString().startsWith(`${date}T`) ? instantMs : undefined
}
