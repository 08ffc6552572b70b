import { type RadioProfile, radioProfiles } from '../../device-profiles/remote-radios.ts'
import { topicMatches } from '../filters/topic.ts'
import type { Registry } from '../site/registry/registry.ts'

interface Source {
  filter: string
  profile: RadioProfile
  /** None for a node that is not among the receivers. */
  receiver?: string
}

/** The receivers that publish in another product's format, by their topics. */
export class RemoteRadios {
  #sources: Source[] = []

  constructor(registry: Registry) {
    const index = (): void => {
      const listed = [...registry.all('receivers')].flatMap(([receiver, { profile: name, topic }]) => {
        const profile = radioProfiles.find(({ names }) => names.includes(name ?? ''))
        return profile ? [{ receiver, profile, filter: topic ?? profile.topicOf(receiver) }] : []
      })
      // A node that was never listed reports passers-by too.
      const others = [...new Set(listed.map(({ profile }) => profile))].map((profile) => ({
        profile,
        filter: profile.anyNode,
      }))
      this.#sources = [...listed, ...others]
    }
    index()
    registry.onChange(({ kind }) => kind === 'receivers' && index())
  }

  find(topic: string): Source | undefined {
    for (const source of this.#sources) if (topicMatches(source.filter, topic)) return source
    return undefined
  }
}
