export function celsiusFrom(value: number | undefined, unit: string | undefined): number | undefined {
  return value !== undefined && unit === 'F' ? Number(((value - 32) / 1.8).toFixed(2)) : value
}

export function hectopascalsFrom(value: number | undefined, unit: string | undefined): number | undefined {
  const scale = unit === 'mmHg' ? 1.333_224 : unit === 'inHg' ? 33.863_886 : undefined
  return value !== undefined && scale ? Number((value * scale).toFixed(2)) : value
}
