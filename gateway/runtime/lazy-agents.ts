import type { ServeAgent } from '../broker/agent-requests.ts'

/** Loads the event service agent when it is first spoken to. */
export const serveAgent: ServeAgent = (request) => {
  const { broker, client, session } = request
  import('../agents/event-service.ts')
    .then((service) => client.session === session && service.serveAgent(request))
    .catch((error: Error) => {
      broker.logger.error(`${client.name} met a fault in the gateway: ${error.stack}`)
      const { connection } = client.session ?? {}
      client.close(true)
      connection?.evict('stopping')
    })
}
