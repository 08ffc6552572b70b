import { z } from 'zod'
import { parseInstantMs } from '../../filters/conditions/instant.ts'
import type { HistoryRequest } from '../../services/archive/history-page.ts'
import { orRefuse, Reply } from '../reply.ts'
import { route } from '../route.ts'

const TYPES = { csv: 'text/csv; charset=utf-8', gpx: 'application/gpx+xml' }

const instant = z
  .string()
  .transform(parseInstantMs)
  .pipe(z.number({ error: 'expected a time such as 2026-03-02T09:15:00Z' }))
const search = z.object({ filter: z.string().max(0xffff), from: instant.optional(), to: instant.optional() })
const download = search.extend({ format: z.enum(['csv', 'gpx']) })

function requestOf({ filter, from, to }: z.output<typeof search>): HistoryRequest {
  return { filter, fromMs: from, toMs: to }
}

export const historyRoutes = [
  route('POST /api/history', { for: 'user' }, search, ({ history, visitor }, input) =>
    orRefuse(400, () => history.first(requestOf(input), visitor.user)),
  ),
  route('POST /api/history/next', { for: 'user' }, z.object({ id: z.string() }), ({ history, visitor }, { id }) =>
    orRefuse(404, () => history.next(id, visitor.user)),
  ),
  route('GET /api/history/file', { for: 'user' }, download, async ({ history, visitor }, { format, ...input }) => {
    const text = await orRefuse(400, () => history.file(requestOf(input), format, visitor.user))
    const disposition = `attachment; filename="history.${format}"`
    return new Reply(200, text, { 'content-type': TYPES[format], 'content-disposition': disposition })
  }),
]
