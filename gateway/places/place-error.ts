/** A place, position or area that a user wrote cannot be used. The message is meant for that user. */
export class PlaceError extends Error {
  override readonly name = 'PlaceError'
}
