import { parse } from 'csv-parse/sync'
import { expect, test } from 'vitest'
import { historyFormats } from '../../gateway/services/archive/history-formats.ts'

const message = (text) => ({
  time: '2026-03-02T09:15:00.000Z',
  topic: text,
  publisher: text,
  place: text,
  payload: text,
})

test.each(['=1+1', '+1', '-1', '@SUM(A1)', '\t=1', '\r=1', ' =1', '\n=1'])('%j starts no CSV cell', (text) => {
  const [[, ...cells]] = parse(historyFormats.csv().message(message(text)))
  expect(cells).toEqual(Array(4).fill(`'${text}`))
})

test('a name stays text in GPX, and what has no coordinates is left out', () => {
  const gpx = historyFormats.gpx()
  gpx.message(message('indoors'))
  gpx.message({ ...message('</name>&'), location: { lat: 1e-7, lon: -2 } })
  expect(gpx.tail()).toBe(`<trk><name>&#60;/name&#62;&#38;</name><trkseg>
<trkpt lat="0.0000001" lon="-2.0000000"><time>2026-03-02T09:15:00.000Z</time></trkpt>
</trkseg></trk>
</gpx>
`)
})
