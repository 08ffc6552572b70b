import type { Command } from 'commander'

export function addDecodeCommands(program: Command): void {
  const decode = program.command('decode').description('decode what a device sent, without running a gateway')

  decode
    .command('ble')
    .description('turn JSON lines of {address, rssi, data, key?} into readings, one line out for each line in')
    .argument('[file]', 'by default, standard input')
    .option('--site <file>', 'site.yaml, for the profiles that it adds')
    .action(async (file: string | undefined, { site }: { site?: string }) => {
      const [{ runTextFilter }, { decodeBleLines }] = await Promise.all([
        import('./text-filter.ts'),
        import('./decode-ble.ts'),
      ])
      const own = site === undefined ? {} : (await import('../../config/load-site.ts')).loadSite(site).site.profiles
      process.exitCode = await runTextFilter(file, (input) => decodeBleLines(input, own))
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
