import { FilterError } from '../filters/filter-error.ts'

/** A stretch of each day, which may cross midnight. */
export interface Hours {
  includes(wallMs: number): boolean
}

/** Reads `22:00-06:00`, in the machine's time zone or one that is named after it. */
export function parseHours(written: string): Hours {
  const [, fromHour, fromMinute, toHour, toMinute, timeZone] =
    /^(\d\d?):([0-5]\d) ?[-–] ?(\d\d?):([0-5]\d)(?: +(\S+))?$/.exec(written) ?? []
  const [from, to] = [Number(fromHour) * 60 + Number(fromMinute), Number(toHour) * 60 + Number(toMinute)]
  if (!(from < 1440 && to <= 1440) || from === to) throw new FilterError('give two different times of day')
  let format: Intl.DateTimeFormat
  try {
    format = new Intl.DateTimeFormat('en-GB', { timeZone, hour: 'numeric', minute: 'numeric', hourCycle: 'h23' })
  } catch {
    throw new FilterError(`no time zone "${timeZone}"`)
  }
  return {
    includes(wallMs) {
      const [hour = 0, minute = 0] = format.format(wallMs).split(':').map(Number)
      const now = hour * 60 + minute
      return from < to ? now >= from && now < to : now >= from || now < to
    },
  }
}
