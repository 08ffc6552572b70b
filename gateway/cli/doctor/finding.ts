export type Check =
  | 'config'
  | 'gateway'
  | 'authority'
  | 'site'
  | 'radio'
  | 'receivers'
  | 'locating'
  | 'devices'
  | 'rfkill'
  | 'permissions'
  | 'serial'
  | 'clock'
  | 'disk'
  | 'ports'
  | 'peers'

export interface Finding {
  check: Check
  /** Only a problem makes the command fail. */
  level: 'ok' | 'warning' | 'problem'
  message: string
  fix?: string
}

export function ok(check: Check, message: string): Finding {
  return { check, level: 'ok', message }
}

export function warning(check: Check, message: string, fix: string): Finding {
  return { check, level: 'warning', message, fix }
}

export function problem(check: Check, message: string, fix: string): Finding {
  return { check, level: 'problem', message, fix }
}
