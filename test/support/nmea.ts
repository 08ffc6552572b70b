/** Whole sentences, with `$`, checksum and line ending, from their bodies. */
export function nmea(...bodies) {
  const checksum = (body) => Buffer.from(body).reduce((sum, byte) => sum ^ byte, 0)
  return bodies.map((body) => `$${body}*${checksum(body).toString(16).toUpperCase().padStart(2, '0')}\r\n`).join('')
}

/** At 51.5° N 0.125° W, on the last day of 2025, making ten knots due east. */
export const rmc = (time, { date = '311225', lat = '5130.000', talker = 'GP' } = {}) =>
  `${talker}RMC,${time},A,${lat},N,00007.500,W,10.0,90.0,${date},,,A`

export const gga = (time, { lat = '5130.000', talker = 'GP' } = {}) =>
  `${talker}GGA,${time},${lat},N,00007.500,W,1,08,1.2,35.5,M,47.0,M,,`
