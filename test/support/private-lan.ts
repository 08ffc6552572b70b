import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished } from 'vitest'
import { eventually, temporaryFolder } from './gateway-process.ts'

const PATH = `${process.env.PATH}:/usr/sbin`

async function holdNamespaces(...command) {
  const [file, ...args] = [...command, 'sh', '-c', 'echo ready && exec cat']
  const holder = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => holder.kill())
  expect(String(await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')]))).toBe('ready\n')
  return holder.pid
}

function machineAt(pid, address) {
  const folder = temporaryFolder()
  const enter = ['-t', `${pid}`, '-U', '-n', '-m', '--preserve-credentials', 'env', '-C', folder]
  const shell = (script) => execFileSync('nsenter', [...enter, 'sh', '-ec', script], { env: { PATH } })

  /** Runs a program in the machine's folder, until the test ends at the latest. */
  function start(command, { env = {}, input = '' } = {}) {
    const child = spawn('nsenter', [...enter, ...command], { env: { PATH, ...env }, detached: true })
    let ended = false
    const running = {
      stdout: '',
      stderr: '',
      code: once(child, 'close').then(([code]) => {
        ended = true
        return code
      }),
      kill() {
        if (!ended) process.kill(-child.pid, 'SIGKILL')
        return running.code
      },
      logs: (text) => eventually(() => expect(running.stderr).toContain(text)),
    }
    for (const stream of ['stdout', 'stderr']) child[stream].on('data', (chunk) => (running[stream] += chunk))
    child.stdin.on('error', () => {}).end(input)
    onTestFinished(running.kill)
    return running
  }

  /** Gives what the program printed, which must succeed. */
  async function run(command, options) {
    const running = start(command, options)
    expect(await running.code, running.stderr).toBe(0)
    return running.stdout
  }

  return { pid, folder, address, shell, start, run }
}

/** A network of its own, 10.77.0.0/24, with no way out. Each machine has its own network and mount namespaces. */
export async function privateLan() {
  const hub = machineAt(await holdNamespaces('unshare', '-rnm'), '10.77.0.1')
  hub.shell(
    'ip link add name lan type bridge; ip address add 10.77.0.1/24 dev lan; ip link set lan up; ip link set lo up',
  )

  async function addMachine(number) {
    const inside = ['nsenter', '-t', `${hub.pid}`, '-U', '--preserve-credentials', 'unshare', '-nm']
    const machine = machineAt(await holdNamespaces(...inside), `10.77.0.${number}`)
    hub.shell(`ip link add name port${number} type veth peer name eth0 netns ${machine.pid}
      ip link set port${number} master lan up`)
    machine.shell(`ip address add ${machine.address}/24 dev eth0; ip link set eth0 up; ip link set lo up`)
    return machine
  }

  return { hub, addMachine }
}
