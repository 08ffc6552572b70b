import { csvLine } from '../../base/csv-line.ts'
import { printable, printableJson } from '../../base/printable.ts'
import type { PastMessage } from './history-page.ts'

/** How a search is written out. A gap for which `gap` gives nothing has to be told some other way. */
interface HistoryFormat {
  head: string
  message(message: PastMessage): string
  gap(message: string): string
  tail(): string
}

export const historyFormats = {
  text: (): HistoryFormat => ({
    head: '',
    message: ({ time, timeUncertain, topic, publisher, place, payload }) =>
      `${printable([time + (timeUncertain ? '?' : ''), topic, publisher, place ?? '-', payload].join('  '))}\n`,
    gap: (message) => `${printable(`gap: ${message}`)}\n`,
    tail: () => '',
  }),
  json: (): HistoryFormat => ({
    head: '',
    message: (message) => `${printableJson(message)}\n`,
    gap: (message) => `${printableJson({ type: 'gap', message })}\n`,
    tail: () => '',
  }),
  csv: (): HistoryFormat => ({
    head: csvLine(['time', 'topic', 'publisher', 'place', 'payload']),
    message: ({ time, topic, publisher, place, payload }) => csvLine([time, topic, publisher, place ?? '', payload]),
    gap: () => '',
    tail: () => '',
  }),
  gpx,
}

/** A track for each publisher's messages that have coordinates. They are held until the end, a line each. */
function gpx(): HistoryFormat {
  const tracks = new Map<string, string[]>()
  return {
    head: '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="Waypost" xmlns="http://www.topografix.com/GPX/1/1">\n',
    message({ time, publisher, location: { lat, lon } = {} }) {
      if (lat === undefined || lon === undefined) return ''
      const points = tracks.get(publisher) ?? []
      points.push(`<trkpt lat="${lat.toFixed(7)}" lon="${lon.toFixed(7)}"><time>${time}</time></trkpt>\n`)
      tracks.set(publisher, points)
      return ''
    },
    gap: () => '',
    tail() {
      const asXml = (text: string): string => printable(text).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`)
      return `${[...tracks].map(([name, points]) => `<trk><name>${asXml(name)}</name><trkseg>\n${points.join('')}</trkseg></trk>\n`).join('')}</gpx>\n`
    },
  }
}
