/** Controls, the marks that reorder text, and line separators. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu

/** Text from a device or a file, made unable to drive a terminal. */
export function printable(text: string): string {
  return text.replace(UNSAFE, '\ufffd')
}

/** `JSON.stringify` leaves the 8-bit controls as they are. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)
}
