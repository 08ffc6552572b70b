import { once } from 'node:events'
import { createServer } from 'node:net'
import { addressText } from '../../base/socket-ends.ts'
import type { Address } from '../../site/gateways/membership.ts'
import type { Examination } from './examination.ts'
import { type Finding, ok, problem, warning } from './finding.ts'

export async function checkPorts({ config, health }: Examination): Promise<Finding[]> {
  const wanted = config.mqtt.listen.map((address): [string, Address] => ['mqtt.listen', address])
  for (const address of config.mqtt.aedes?.listen ?? []) wanted.push(['mqtt.aedes.listen', address])
  if (config.agents) wanted.push(['agents.listen', config.agents.listen])
  if (config.console) wanted.push(['console.listen', config.console.listen])
  if (config.overlay?.listen) wanted.push(['overlay.listen', config.overlay.listen])

  const findings: Finding[] = []
  // All are held to the end, so that two settings that want one port are found out.
  const servers = wanted.map(([key, address]) => ({ key, address, server: createServer((socket) => socket.destroy()) }))
  for (const { key, address, server } of servers) {
    const { host, port } = address
    const failure = await once(server.listen({ host, port }), 'listening').then(
      () => undefined,
      (error: NodeJS.ErrnoException) => error,
    )
    // A gateway runs on without its console, so that port may be another program's.
    const heldByOther = key === 'console.listen' && health?.consoleFailed && failure
    findings.push(judge(key, address, failure, health !== undefined && !heldByOther))
  }
  for (const { server } of servers) server.close()
  return findings
}

function judge(key: string, address: Address, failure: NodeJS.ErrnoException | undefined, running: boolean): Finding {
  const what = `${addressText(address)} (${key})`
  if (!failure) {
    if (address.port === 0) return ok('ports', `${what} takes any free port.`)
    if (!running) return ok('ports', `${what} is free.`)
    return warning('ports', `The gateway is not listening on ${what}.`, 'sudo systemctl restart waypost')
  }
  if (failure.code === 'EADDRINUSE') {
    if (running) return ok('ports', `${what} is being listened on.`)
    const fix = `Change ${key}, or stop the program that this names: sudo ss -ltnp 'sport = :${address.port}'`
    return problem('ports', `${what} is taken.`, fix)
  }
  if (failure.code === 'EACCES') {
    // The service may have been given a capability that this command lacks.
    const fix = 'Choose a port from 1024 up, or give the service CAP_NET_BIND_SERVICE.'
    return (running ? warning : problem)('ports', `${what} is a privileged port.`, fix)
  }
  return problem('ports', `${what} cannot be used: ${failure.message}`, 'Name an address of this machine, or 0.0.0.0.')
}
