import { createServer } from 'node:net'

const faults = {
  throws: () => {
    throw new Error('a mistake')
  },
  rejects: () => Promise.reject(new Error('a mistake')),
  hangs: () => {},
}

/** A client id such as `authenticate throws` says which of its hooks fails, and how. */
function failing(aedes, hook, idOf) {
  const sound = aedes[hook]
  aedes[hook] = (...args) => {
    const [where, how] = (idOf(...args) ?? '').split(' ')
    return where === hook ? faults[how]() : sound(...args)
  }
}

export default (aedes) => {
  const tell = (client, ...what) =>
    client?.id?.startsWith('watched') && aedes.publish({ topic: `told/${client.id}`, payload: JSON.stringify(what) })
  const logins = aedes.authenticate
  let revoked = ''

  aedes.preConnect = (client, packet, done) => {
    if (packet.clientId === 'alias') packet.clientId = 'watched-alias'
    done(null, packet.clientId !== 'barred' && client.conn.remoteAddress === '127.0.0.1')
  }
  aedes.authenticate = (client, username, password, done) => {
    if (password?.toString() !== 'token') return logins(client, username, password, done)
    if (username === 'busy') return done(Object.assign(new Error('busy'), { returnCode: 3 }))
    const [kind, value] = username.split(':')
    if (value) client[kind] = value
    return done(null, username !== 'mallory')
  }
  aedes.authorizePublish = (_client, packet, done) => {
    if (packet.topic.endsWith('/shout')) packet.payload = packet.payload.toString().toUpperCase()
    if (packet.topic === 'revoke') revoked = packet.payload.toString()
    const error = packet.topic.startsWith('secret') ? new Error('that is secret') : null
    if (packet.payload.toString() === 'slow') setTimeout(done, 50, error)
    else done(error)
  }
  aedes.authorizeSubscribe = (_client, sub, done) => {
    if (sub.topic === 'fatal') done(new Error('that is fatal'))
    else if (sub.topic === 'old-name') done(null, { topic: 'new-name', qos: 1 })
    else done(null, sub.topic.startsWith('secret') || sub.topic === revoked ? null : sub)
  }
  aedes.authorizeForward = (_client, packet) => {
    if (packet.topic.endsWith('/masked')) packet.payload.fill('*')
    return packet.topic.endsWith('/hidden') ? null : packet
  }
  aedes.published = (packet, client, done) => {
    tell(client, 'published', packet.topic)
    done()
  }
  failing(aedes, 'preConnect', (_, packet) => packet.clientId)
  failing(aedes, 'published', (_, client) => client?.id)
  for (const hook of ['authenticate', 'authorizePublish', 'authorizeSubscribe', 'authorizeForward'])
    failing(aedes, hook, (client) => client.id)
  aedes.on('ping', (_, { id }) => id.startsWith('listener ') && faults[id.split(' ')[1]]())

  for (const event of ['client', 'clientReady', 'clientDisconnect', 'keepaliveTimeout'])
    aedes.on(event, (client) => tell(client, event))
  aedes.on('clientError', (client, error) => tell(client, 'clientError', error.message))
  aedes.on('connackSent', (packet, client) => tell(client, 'connackSent', packet.returnCode, packet.sessionPresent))
  for (const event of ['publish', 'ack', 'ping'])
    aedes.on(event, (packet, client) => tell(client, event, packet.topic ?? packet.cmd))
  for (const event of ['subscribe', 'unsubscribe']) aedes.on(event, (list, client) => tell(client, event, list))

  // Calls the method that a message names, and publishes the outcome.
  const echo = ({ topic, payload }, done) => aedes.publish({ topic: `echo/${topic}`, payload }, done)
  aedes.subscribe('call', ({ payload }, done) => {
    const { id, method, args } = JSON.parse(payload)
    const answer = (error) => aedes.publish({ topic: 'called', payload: error?.message ?? 'ok' }, done)
    if (id) aedes.clients[id][method](...args, answer)
    else aedes[method](...args, ...(method === 'publish' ? [] : [echo]), answer)
  })
  aedes.on('clientReady', (client) => client.id === 'forgetful' && client.emptyOutgoingQueue())

  // It is never closed, and must not keep the gateway from stopping.
  const server = createServer(aedes.handle).listen(0, '127.0.0.1', () =>
    aedes.publish({ topic: 'own-port', payload: `${server.address().port}`, retain: true }),
  )
}
