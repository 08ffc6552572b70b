interface RelayFigures {
  links?: readonly { name: string; via?: readonly string[] }[]
  relaying?: readonly (readonly [string, string])[]
}

/** A sentence for each broken link that the gateway is an end of, or helps to relay. */
export function brokenLinks(gateway: string, { links = [], relaying = [] }: RelayFigures): string[] {
  const broken = (a: string, b: string): string => `The direct link between ${a} and ${b} is broken`
  const relay = (via: readonly string[]): string =>
    via.length === 1 ? `${via[0]} relays it` : `${via.slice(0, -1).join(', ')} and ${via.at(-1)} relay it`
  return [
    ...links.flatMap(({ name, via }) => (via ? `${broken(gateway, name)}, and ${relay(via)}` : [])),
    ...relaying.map(([a, b]) => `${broken(a, b)}, and ${relay([gateway])}`),
  ]
}
