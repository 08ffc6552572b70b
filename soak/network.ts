import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Recorder } from '../simulator/history.ts'
import { type Command, output } from './programs.ts'

/** The clients are all in this process, on the bridge itself. */
const CLIENTS = 'clients'
/** A lossy gateway's clients lose this much. It excuses nothing, so TCP must make up for it within the time limits. */
const CLIENT_LOSS_PERCENT = 3

export interface Machine {
  address: string
  /** Before a command, runs it on this machine. */
  enter: Command
}

/** What is done to the packets between each gateway of `side` and each of `others`. `one-way` drops those of `side`. */
export type Impairment = { side: string[]; others: string[] } & (
  | { type: 'stall' | 'cut' | 'one-way' }
  | { type: 'lossy'; percent: number }
)

/** A bridge with no way out, and a network namespace on it for each gateway. Faults are nftables rules at the receiver. */
export class Network {
  private readonly machines = new Map<string, Machine>([[CLIENTS, { address: '10.77.0.1', enter: ['env'] }]])
  private readonly impairments = new Set<Impairment>()
  private applied: Promise<unknown> = Promise.resolve()

  private constructor(private readonly record: Recorder) {}

  static async create(record: Recorder): Promise<Network> {
    const links = JSON.parse(await output(['ip', '-json', 'link'])) as { flags: string[] }[]
    if (links.some(({ flags }) => flags.includes('UP'))) throw new Error('the network namespace is not a new one')
    const script = 'ip link add name lan type bridge; ip address add 10.77.0.1/24 dev lan; ip link set lan up'
    await output(['sh', '-ec', script])
    const network = new Network(record)
    // Finds out now if there is no nftables.
    await network.apply()
    return network
  }

  async addMachine(name: string): Promise<Machine> {
    const number = this.machines.size + 1
    const holder = spawn('unshare', ['-n', 'sh', '-c', 'echo ready && exec cat'], {
      stdio: ['pipe', 'pipe', 'inherit'],
    })
    await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')])
    const machine: Machine = { address: `10.77.0.${number}`, enter: ['nsenter', '-t', `${holder.pid}`, '-n'] }
    const outside = `ip link add name port${number} type veth peer name eth0 netns ${holder.pid}
      ip link set port${number} master lan up`
    const inside = `ip address add ${machine.address}/24 dev eth0; ip link set eth0 up; ip link set lo up`
    await output(['sh', '-ec', outside])
    await output([...machine.enter, 'sh', '-ec', inside])
    this.machines.set(name, machine)
    return machine
  }

  async impair(impairment: Impairment): Promise<void> {
    this.impairments.add(impairment)
    for (const between of wiresOf(impairment)) this.record({ type: impairment.type, between })
    await this.apply()
  }

  async mend(impairment: Impairment): Promise<void> {
    this.impairments.delete(impairment)
    await this.apply()
    for (const between of wiresOf(impairment)) {
      if (![...this.impairments].some((other) => parts(other, ...between))) this.record({ type: 'heal', between })
    }
  }

  /** How many packets were dropped at random, as the kernel has counted them. */
  async droppedPackets(): Promise<number> {
    let packets = 0
    for (const { enter } of this.machines.values()) {
      packets += Number(/packets (\d+)/.exec(await output([...enter, 'nft', 'list counter ip soak lost']))?.[1])
    }
    return packets
  }

  private apply(): Promise<unknown> {
    this.applied = this.applied.then(async () => {
      for (const [name, { enter }] of this.machines) {
        const table = 'add table ip soak; add counter ip soak lost'
        const chain = 'add chain ip soak faults { type filter hook input priority 0; }; flush chain ip soak faults'
        const rules = this.rulesAt(name).map((rule) => `add rule ip soak faults ${rule}`)
        await output([...enter, 'nft', [table, chain, ...rules].join('; ')])
      }
    })
    return this.applied
  }

  private rulesAt(receiver: string): string[] {
    return [...this.machines].flatMap(([sender, { address }]) =>
      [...this.impairments]
        .flatMap((each) => ruleFor(each, sender, receiver))
        .map((rule) => `ip saddr ${address} ${rule}`),
    )
  }
}

function wiresOf({ side, others }: Impairment): [string, string][] {
  return side.flatMap((a) => others.map((b): [string, string] => [a, b]))
}

function parts({ side, others }: Pick<Impairment, 'side' | 'others'>, a: string, b: string): boolean {
  return (side.includes(a) && others.includes(b)) || (side.includes(b) && others.includes(a))
}

function ruleFor(impairment: Impairment, sender: string, receiver: string): string[] {
  const lose = (percent: number): string[] => [`numgen random mod 100 < ${percent} counter name lost drop`]
  if (parts(impairment, sender, receiver)) {
    if (impairment.type === 'lossy') return lose(impairment.percent)
    if (impairment.type === 'one-way' && impairment.side.includes(receiver)) return []
    return [impairment.type === 'cut' ? 'tcp flags & rst == 0 reject with tcp reset' : 'drop']
  }
  const ofClients = parts({ side: impairment.side, others: [CLIENTS] }, sender, receiver)
  return impairment.type === 'lossy' && ofClients ? lose(CLIENT_LOSS_PERCENT) : []
}
