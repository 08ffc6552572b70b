const NOTHING: ReadonlySet<string> = new Set()

/** Who carries which device. A carrier is a client id, a user or a gateway. The registry's devices bound it. */
export class Carriers {
  readonly #carrierOf = new Map<string, string>()
  readonly #carriedBy = new Map<string, Set<string>>()

  carrierOf(device: string): string | undefined {
    return this.#carrierOf.get(device)
  }

  carriedBy(carrier: string | undefined): ReadonlySet<string> {
    return (carrier !== undefined && this.#carriedBy.get(carrier)) || NOTHING
  }

  assign(device: string, carrier: string | undefined): void {
    const previous = this.#carrierOf.get(device)
    if (previous !== undefined) {
      const devices = this.#carriedBy.get(previous)
      devices?.delete(device)
      if (devices?.size === 0) this.#carriedBy.delete(previous)
      this.#carrierOf.delete(device)
    }
    if (carrier === undefined) return
    this.#carrierOf.set(device, carrier)
    this.#carriedBy.set(carrier, (this.#carriedBy.get(carrier) ?? new Set<string>()).add(device))
  }
}
