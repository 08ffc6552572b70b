export function hciController(write: (bytes: Buffer) => void): {
  receive(bytes: Buffer): void
  isScanning(): boolean
  report(advertisement: { address: string; rssi: number; data: string }): Buffer
}
