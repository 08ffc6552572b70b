import { type Command, InvalidArgumentError } from 'commander'
import { parseDurationMs } from '../../filters/duration.ts'
import type { BadgeAnswer } from '../../services/badges/badge-calls.ts'
import { DEFAULT_RING_MS, MAX_RING_MS } from '../../services/badges/ring-time.ts'

function ringTime(text: string): number {
  const ms = parseDurationMs(text)
  if (!ms || ms > MAX_RING_MS) throw new InvalidArgumentError(`Give a time of up to ${MAX_RING_MS / 1000}s.`)
  return ms
}

async function ask(configFile: string | undefined, name: string, args: object): Promise<BadgeAnswer> {
  const { loadConfig } = await import('../../config/load-config.ts')
  const { askRunningGateway } = await import('../ask-gateway.ts')
  return askRunningGateway(loadConfig(configFile).config, name, args)
}

export function addBadgeCommands(program: Command): void {
  const command = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('<device>', 'the name of a paired device')
      .option('--config <file>', "the gateway's waypost.yaml")
      .option('--json', 'print the result as JSON')

  command('ring', 'make a badge beep, flash or buzz')
    .option('--for <duration>', `how long; by default ${DEFAULT_RING_MS / 1000}s`, ringTime)
    .action(async (device: string, options) => {
      const answer = await ask(options.config, 'ring', { device, forMs: options.for })
      process.stdout.write(`${options.json ? JSON.stringify(answer) : `Rang "${device}" from "${answer.gateway}".`}\n`)
    })

  command('battery', "connect to a badge, read its battery's level and publish it").action(
    async (device: string, options) => {
      const answer = await ask(options.config, 'battery', { device })
      process.stdout.write(`${options.json ? JSON.stringify(answer) : `${answer.battery}%`}\n`)
    },
  )
}
