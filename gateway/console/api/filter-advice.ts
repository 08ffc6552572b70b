import { z } from 'zod'
import { quote } from '../../base/refusal.ts'
import { parseSubscriptionFilter } from '../../filters/subscription-filter.ts'
import { followed } from '../../places/area-spec.ts'
import { didYouMean } from '../../site/setting-schemas.ts'
import { orRefuse } from '../reply.ts'
import { type Call, route } from '../route.ts'

const PREFIXES = ['$where', '$near', '$past', '$share', '$visible', '$hold']
/** Topics that really begin with `$`. */
const OWN_ROOTS = ['$me', '$scope', '$root', '$SYS']

export interface FilterAdvice {
  /** Without its prefixes, if a condition or an area may keep messages back. */
  topic?: string | undefined
  /** Why it may never match, though it is well formed. */
  warning?: string | undefined
  /** Whom `myLoc` follows, and where that is. */
  myLoc?: { object: string; place?: string | undefined; isKnown: boolean } | undefined
}

async function advise({ core, visitor }: Call, input: { filter: string }): Promise<FilterAdvice> {
  const { topic, area, condition } = await orRefuse(400, () => parseSubscriptionFilter(input.filter))
  const [root = ''] = topic.split('/', 1)
  const advice = { topic: area || condition ? topic : undefined }
  if (root.startsWith('$') && !OWN_ROOTS.includes(root)) {
    const hint = didYouMean(root.toLowerCase(), PREFIXES)
    return { ...advice, warning: `${quote(root)} is no prefix, so it is taken as the start of a topic.${hint}` }
  }
  const following = area && followed(area)
  if (!following || visitor.role === 'sensor') return advice
  const { object = core.name } = following
  const location = core.access.mayFollow({ id: '', user: visitor.user }, object)
    ? core.tracker.locate(object)
    : undefined
  return { ...advice, myLoc: { object, place: location?.place, isKnown: location !== undefined } }
}

export const filterAdviceRoute = route(
  'POST /api/watch/advice',
  { for: 'user' },
  z.object({ filter: z.string().max(0xffff) }),
  advise,
)
