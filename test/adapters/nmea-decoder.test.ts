import fc from 'fast-check'
import { expect, test } from 'vitest'
import { NmeaDecoder } from '../../adapters/gps/nmea-decoder.ts'
import { gga, nmea, rmc } from '../support/nmea.ts'

function decoding() {
  const fixes = []
  const problems = []
  const decoder = new NmeaDecoder({
    onFix: (fix) => fixes.push(fix),
    onMalformed: (cause, line) => problems.push(`${line}: ${cause}`),
  })
  return { decoder, fixes, problems }
}

function decode(...chunks) {
  const { decoder, fixes, problems } = decoding()
  for (const chunk of chunks) decoder.push(chunk)
  decoder.end()
  return { fixes, problems }
}

const timesOf = (...bodies) => decode(nmea(...bodies)).fixes.map((fix) => fix.time)
const HERE = { lat: 51.5, lon: -0.125 }

test('the sentences of one moment make one fix', () => {
  expect(decode(nmea(gga('120000.00'), 'GPGSV,1,1,00', rmc('120000.00')))).toEqual({
    fixes: [
      {
        time: '2025-12-31T12:00:00.000Z',
        ...HERE,
        accuracy: 6,
        altitude: 35.5,
        satellites: 8,
        speed: 5.144,
        course: 90,
      },
    ],
    problems: [],
  })
})

test.each([
  '$GPRMC,,V,,,,,,,,,,N*53\r\n',
  nmea('GPGGA,,,,,,0,00,99.99,,,,,,'),
  nmea('GPRMC,120000,V,5130.000,N,00007.500,W,,,311225,,'),
  nmea('GPRMC,120000,A,5130.000,N,00007.500,W,,,311225,,,N'),
  nmea('GPGGA,120000,5130.000,N,00007.500,W,0,00,,,M,,M,,'),
  nmea('GPGGA,120000,0000.000,N,00000.000,E,1,00,,,M,,M,,'),
  nmea('GNGNS,120000,5130.000,N,00007.500,W,NNN,00,,,,,'),
  nmea('GPGLL,5130.000,N,00007.500,W,120000,V'),
  nmea('PGRMC,A,218.8,100,,,,,,A,3,1,2,4,30'),
])('%j is no fix and no error', (text) => {
  expect(decode(text)).toEqual({ fixes: [], problems: [] })
})

test.each([
  ['only GGA', nmea(gga('120000'))],
  ['only GNS', nmea('GNGNS,120000,5130.000,N,00007.500,W,NAN,08,1.2,35.5,47.0,,')],
  ['only GLL without a time', nmea('GPGLL,5130.000,N,00007.500,W')],
  ...['GN', 'GB', 'GA', 'BD'].map((talker) => [`talker ${talker}`, nmea(rmc('120000', { talker }))]),
  ['extra fields', nmea(`${rmc('120000')},V,1,2`)],
  ['no checksums', `$${rmc('120000')}\n`],
  ['no line ending', nmea(rmc('120000')).trim()],
  ['binary between sentences', `\xb5b$\x01\x00$*\xff${nmea(rmc('120000'))}\x00$`],
])('a receiver that sends %s gives a fix', (_, text) => {
  expect(decode(text)).toMatchObject({ fixes: [HERE], problems: [] })
})

const gsa = (dilution) => `GNGSA,A,3,04,05,,09,12,,,24,,,,,2.5,${dilution},2.1`
test.each([
  ['GST before the position', ['GNGST,120000,46,,,,3.0,4.0,5.3', gga('120000')], 5],
  ['GST after the position', [gga('120000'), 'GNGST,120000,46,,,,0.3,0.4,5.3'], 0.5],
  ['HDOP when GST is blank', [gga('120000'), 'GNGST,120000,,,,,,,'], 6],
  ['HDOP when GST is all zeros', [gga('120000'), 'GNGST,120000,0,0,0,0,0.0,0.0,0.0'], 6],
  ["GSA's HDOP when there is no GGA", [rmc('120000'), gsa('1.4')], 7],
  ['nothing when HDOP is unknown', [rmc('120000'), gsa('99.99')], undefined],
])('the accuracy comes from %s', (_, bodies, accuracy) => {
  expect(decode(nmea(...bodies)).fixes.map((fix) => fix.accuracy)).toEqual([accuracy])
})

test('a GST that is not renewed gives way to HDOP', () => {
  const moments = Array.from({ length: 7 }, (_, second) => gga(`12000${second}`))
  const { fixes } = decode(nmea('GNGST,120000,46,,,,3.0,4.0,5.3', ...moments))
  expect(fixes.map((fix) => fix.accuracy)).toEqual([5, 5, 5, 5, 5, 6, 6])
})

test('south and east have the right signs', () => {
  expect(decode(nmea('GPGLL,0030.000,S,17445.000,E,120000,A')).fixes).toMatchObject([{ lat: -0.5, lon: 174.75 }])
})

test('the time is null until there is a date, which then carries across midnight', () => {
  expect(timesOf(gga('235957'), rmc('235958'), gga('235959'), gga('000000'))).toEqual([
    null,
    '2025-12-31T23:59:58.000Z',
    '2025-12-31T23:59:59.000Z',
    '2026-01-01T00:00:00.000Z',
  ])
})

test('a ZDA that runs ahead neither splits a moment nor moves it to the next day', () => {
  expect(timesOf(gga('235959'), 'GPZDA,000001,01,01,2026,00,00', gga('235959', { talker: 'GA' }))).toEqual([
    '2025-12-31T23:59:59.000Z',
  ])
})

test.each([
  ['170506', '2006-05-17T12:00:00.000Z'],
  ['220899', '1999-08-22T12:00:00.000Z'],
  ['000000', null],
  ['310225', null],
])('the date %s is given as %s', (date, time) => {
  expect(timesOf(rmc('120000', { date }))).toEqual([time])
})

test.each([
  ['rounded differently', 1, [gga('120000.295'), rmc('120000.30')]],
  ['with and without decimals', 1, [gga('120000'), rmc('120000.76')]],
  ['a tenth of a second apart', 2, [rmc('120000.0'), rmc('120000.1')]],
  ['interleaved', 3, [gga('120001'), rmc('120000'), gga('120002'), rmc('120001')]],
  ['a day apart', 2, [rmc('120000', { date: '301225' }), rmc('120000')]],
  ['equal, on the move', 2, [rmc('120000'), rmc('120000', { lat: '5130.010' })]],
])('times that are %s give %i fixes', (_, count, bodies) => {
  expect(timesOf(...bodies)).toHaveLength(count)
})

test('the most precise position of a moment is used', () => {
  const [fix] = decode(nmea(rmc('120000', { lat: '5130.00' }), gga('120000', { lat: '5130.00300' }))).fixes
  expect(fix.lat).toBe(51.50005)
})

test('a sentence that comes after its moment was given repeats nothing', () => {
  const { decoder, fixes } = decoding()
  decoder.push(nmea(gga('120000')))
  decoder.finishMoment()
  expect(fixes).toHaveLength(1)
  decoder.push(nmea(rmc('120000')))
  decoder.end()
  expect(fixes).toHaveLength(1)
})

test.each([
  ['GPRMC has checksum "00"', `$${rmc('120001')}*00\r\n`],
  ['GPRMC: it is cut short before its checksum', `$${rmc('120001')}\r\n`],
  ['GPRMC is cut short by the next sentence', '$GPRMC,120001,A,51'],
  ['GPRMC is interrupted by binary data', '$GPRMC,120001,A,51\x00\r\n'],
  ['GPRMC is longer than 512 characters', `$GPRMC,${'1'.repeat(100_000)}\r\n`],
  ['GPRMC: it has 2 fields and needs 9', nmea('GPRMC,120001,A')],
  ['GPRMC: "250000" is not a time of day', nmea(rmc('250000'))],
  ['GPRMC: "9130.000,N" is not a latitude', nmea(rmc('120001', { lat: '9130.000' }))],
  ['GPRMC: "5175.000,N" is not a latitude', nmea(rmc('120001', { lat: '5175.000' }))],
  ['GPGLL: "00007.500," is not a longitude', nmea('GPGLL,5130.000,N,00007.500,,120001,A')],
])('a bad sentence is reported and harms no other: %s', (cause, bad) => {
  const { fixes, problems } = decode(nmea(rmc('120000')), bad, nmea(rmc('120002')))
  expect(problems).toEqual([expect.stringContaining(`2: ${cause}`)])
  expect(fixes.map((fix) => fix.time)).toEqual(['2025-12-31T12:00:00.000Z', '2025-12-31T12:00:02.000Z'])
})

test('neither noise between sentences nor the size of the pieces changes the fixes', () => {
  const sentences = [gga('120000'), rmc('120000'), gga('120001'), rmc('120001')].map((body) => nmea(body))
  const noises = fc.array(fc.uint8Array(), { minLength: sentences.length, maxLength: sentences.length })
  fc.assert(
    fc.property(noises, fc.integer({ min: 1, max: 90 }), (noise, size) => {
      const text = sentences.map((sentence, at) => Buffer.from(noise[at]).toString('latin1') + sentence).join('')
      expect(decode(...text.match(new RegExp(`.{1,${size}}`, 'gs'))).fixes).toEqual(decode(...sentences).fixes)
    }),
  )
})
