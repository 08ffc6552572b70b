import type { Command } from 'commander'

export function addDecodeCommands(program: Command): void {
  const decode = program.command('decode').description('decode what a device sent, without running a gateway')

  decode
    .command('ble')
    .description('turn JSON lines of {address, rssi, data, key?} into readings, one line out for each line in')
    .argument('[file]', 'by default, standard input')
    .action(async (file?: string) => {
      const [{ runTextFilter }, { decodeBleLines }] = await Promise.all([
        import('./text-filter.ts'),
        import('./decode-ble.ts'),
      ])
      process.exitCode = await runTextFilter(file, decodeBleLines)
    })

  decode
    .command('gps')
    .description("turn a receiver's NMEA output into one JSON line for each fix")
    .argument('[file]', 'by default, standard input')
    .action(async (file?: string) => {
      const [{ runTextFilter }, { decodeGpsStream }] = await Promise.all([
        import('./text-filter.ts'),
        import('./decode-gps.ts'),
      ])
      process.exitCode = await runTextFilter(file, decodeGpsStream)
    })
}
