/** A client id and the user who connected with it; no user for an anonymous client. */
export interface Identity {
  readonly id: string
  readonly user?: string | undefined
}
