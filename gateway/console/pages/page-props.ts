import type { Me } from '../api/visit.ts'

export interface PageProps {
  me: Me
  /** What follows the page's path in the address, as in `#devices/badge-7`. */
  item: string | undefined
}
