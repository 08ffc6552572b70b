export interface Unit {
  dimension: string
  /** To the one unit in which readings give that dimension. */
  scale: number
  /** Where the unit's zero lies, in its own steps. */
  zero?: number
}

const scalesByDimension: Record<string, Record<string, number>> = {
  pressure: { hPa: 1, mbar: 1, Pa: 0.01, kPa: 10, bar: 1000, psi: 68.947_572_93, inHg: 33.863_886, mmHg: 1.333_224 },
  voltage: { V: 1, mV: 0.001 },
  illuminance: { lx: 1, lux: 1, fc: 10.763_91 },
  concentration: { ppm: 1, ppb: 0.001 },
  speed: { mps: 1, kmh: 1 / 3.6, kph: 1 / 3.6, mph: 0.447_04, kn: 1852 / 3600, knots: 1852 / 3600 },
  length: { m: 1, mm: 0.001, cm: 0.01, km: 1000, ft: 0.3048, mi: 1609.344 },
  power: { W: 1, kW: 1000 },
  energy: { kWh: 1, Wh: 0.001 },
  current: { A: 1, mA: 0.001 },
  rate: { bpm: 1 },
}

const celsius: Unit = { dimension: 'temperature', scale: 1 }
const fahrenheit: Unit = { dimension: 'temperature', scale: 5 / 9, zero: 32 }

const units = new Map<string, Unit>([
  ...['degC', '°C', 'C'].map((name) => [name, celsius] as const),
  ...['degF', '°F', 'F'].map((name) => [name, fahrenheit] as const),
  ['K', { dimension: 'temperature', scale: 1, zero: 273.15 }],
  ...Object.entries(scalesByDimension).flatMap(([dimension, scales]) =>
    Object.entries(scales).map(([name, scale]) => [name, { dimension, scale }] as const),
  ),
])
const unitsInAnyCase = new Map([...units].map(([name, unit]) => [name.toLowerCase(), unit]))

const dimensions = new Map(
  Object.entries({
    temperature: 'temperature',
    pressure: 'pressure',
    voltage: 'voltage',
    illuminance: 'illuminance',
    co2: 'concentration',
    speed: 'speed',
    accuracy: 'length',
    x: 'length',
    y: 'length',
    power: 'power',
    energy: 'energy',
    current: 'current',
    heartRate: 'rate',
    humidity: 'percentage',
    battery: 'percentage',
    moisture: 'percentage',
    pm25: 'density',
    pm10: 'density',
  }),
)

export const unitNames: readonly string[] = [...units.keys()]

export function unitNamed(name: string): Unit | undefined {
  return unitsInAnyCase.get(name.toLowerCase())
}

/** Undefined for a name that is not one of the readings' quantities. */
export function dimensionOf(quantity: string): string | undefined {
  return dimensions.get(quantity)
}

/** In the readings' unit, without the binary noise that would make 46.4degF more than 8. */
export function converted(amount: number, { scale, zero = 0 }: Unit, as: 'level' | 'difference' = 'level'): number {
  return Number(((amount - (as === 'level' ? zero : 0)) * scale).toPrecision(12)) + 0
}
