/**
 * MQTT lets a receiver close the connection over a control character or a non-character, and Mosquitto's client
 * library does. One such message in a buffer would lock that client out for good, so none is passed on.
 */
const disallowed = /[\p{Cc}\p{Noncharacter_Code_Point}]/gu

export function hasDisallowedCharacter(text: string): boolean {
  return text.search(disallowed) >= 0
}

export function withoutDisallowedCharacters(text: string): string {
  return text.replace(disallowed, '\ufffd')
}
