let calls = 0
/** Some hooks answer at once and some later, so that answers overtake each other. */
const soon = (done, ...outcome) => (calls++ % 3 === 0 ? setImmediate(done, ...outcome) : done(...outcome))

export default (aedes) => {
  aedes.preConnect = (_client, _packet, done) => soon(done, null, true)
  aedes.authorizePublish = (_client, _packet, done) => soon(done, null)
  aedes.authorizeSubscribe = (_client, sub, done) =>
    soon(done, null, sub.topic === 'refused-by-the-module' ? null : sub)
  aedes.authorizeForward = (_client, packet) => packet
  aedes.on('publish', () => {}).on('ack', () => {})
}
