/** A message with the payload given as bytes, as text, or as a value to write as JSON. */
export function exampleMessage(payload, envelope = {}) {
  const bytes = typeof payload === 'string' || payload instanceof Uint8Array ? payload : JSON.stringify(payload)
  return { topic: 'a/b', publisher: 'sensor-1', time: Date.UTC(2030, 0, 2), payload: Buffer.from(bytes), ...envelope }
}
