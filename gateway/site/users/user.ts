export const roles = ['admin', 'handset', 'service', 'sensor'] as const

export type Role = (typeof roles)[number]

/** A registry record of the kind `users`. */
export interface User {
  role: Role
  /** Topic filters that narrow the role. A sensor reads nothing without them. */
  read?: string[] | undefined
  write?: string[] | undefined
  /** The client ids that it may go by; `*` is any text. Absent only in a user of version 0.1.0, until it is migrated. */
  ids?: string[] | undefined
  /** It may submit active subscriptions. No role gives that. */
  code?: boolean | undefined
  /** Without one, only a certificate logs the user in. */
  passwordHash?: string | undefined
  /** Tells this user from an earlier one of the same name, whose removal a gateway may never have seen. */
  incarnation: string
  /** The gateway whose parent shares this user. Only that parent changes it. */
  inheritedBy?: string | undefined
}
