import { normaliseAddress } from '../../../device-profiles/address.ts'
import { ConfigError } from '../../config/config-error.ts'
import { openSiteFile, readSiteEntries } from '../../config/load-site.ts'
import { readTextFile } from '../../config/read-text-file.ts'
import type { Problem } from '../../site/problem.ts'
import { siteSchema } from '../../site/site-definition.ts'
import { readGeoJson } from './geojson-places.ts'

/** A file to import, whose entries are each well formed. */
interface ImportFile {
  /** As site.yaml would have it. */
  content: unknown
  /** GeoJSON: it says where places are, and nothing of what else the site knows about them. */
  shapesOnly: boolean
  warnings: string[]
  /** Throws `ConfigError` if there are any. */
  refuse(problems: readonly Problem[]): void
}

export function readImportFile(file: string): ImportFile {
  const text = readTextFile(file)
  const looksLikeGeoJson =
    /^\s*\{/.test(text) && /"type"\s*:\s*"(Feature|FeatureCollection|(Multi)?Polygon)"/.test(text)
  return /\.geojson$/i.test(file) || looksLikeGeoJson ? geoJsonFile(file, text) : yamlFile(file)
}

function yamlFile(file: string): ImportFile {
  const yaml = openSiteFile(file)
  // A failed "site export > file" leaves such a file, and pruning to it would remove everything.
  if (yaml.content === null) throw new ConfigError(`${file}:1: the file is empty.`)
  const { site, problems, warnings } = readSiteEntries(yaml)
  yaml.refuse(problems)
  // The types with their schema files read.
  const content = { ...(yaml.content as object), types: site.types }
  return { content, shapesOnly: false, warnings, refuse: (found) => yaml.refuse(found) }
}

function geoJsonFile(file: string, text: string): ImportFile {
  const { places, warnings } = readGeoJson(file, text)
  const content = { places: Object.fromEntries(places) }
  const refuse = (problems: readonly Problem[]): void => {
    const lines = problems.map(({ path: [, name = '', ...keys], message }) =>
      [file, JSON.stringify(name), keys.join('.'), message].filter((part) => part !== '').join(': '),
    )
    if (lines.length > 0) throw new ConfigError(lines)
  }
  refuse(siteSchema(normaliseAddress).safeParse(content).error?.issues ?? [])
  return { content, shapesOnly: true, warnings, refuse }
}
