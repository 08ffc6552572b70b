/** A subscription or condition that a user wrote cannot be used. The message is meant for that user. */
export class FilterError extends Error {
  override readonly name = 'FilterError'
}
