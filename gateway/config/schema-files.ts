import { dirname, isAbsolute, join } from 'node:path'
import { schemaProblems } from '../broker/site-checks/type-problems.ts'
import type { Problem } from '../site/problem.ts'
import type { SiteDefinition } from '../site/site-definition.ts'
import { ConfigError } from './config-error.ts'
import { readTextFile } from './read-text-file.ts'
import { YamlFile } from './yaml-file.ts'

/** Puts each schema that a type names in place of its file name, since other members do not have the file. */
export function readSchemaFiles({ types = {} }: SiteDefinition, siteFile: string): Problem[] {
  const problems: Problem[] = []
  for (const [name, type] of Object.entries(types)) {
    if (typeof type.schema !== 'string') continue
    try {
      type.schema = readSchemaFile(type.schema, siteFile)
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error
      for (const message of error.message.split('\n')) problems.push({ path: ['types', name, 'schema'], message })
    }
  }
  return problems
}

function readSchemaFile(written: string, siteFile: string): unknown {
  if (!/\.json$/i.test(written) || written.includes('://'))
    throw new ConfigError('expected keys such as "type: object", or the name of a .json file. Nothing is fetched.')
  const file = isAbsolute(written) ? written : join(dirname(siteFile), written)
  const schema = readJson(file)
  // JSON is YAML, whose reader knows the line of each key and refuses one that is given twice.
  new YamlFile(file).refuse(schemaProblems(schema))
  return schema
}

function readJson(file: string): unknown {
  const text = readTextFile(file)
  try {
    return JSON.parse(text)
  } catch (error) {
    const { message } = error as Error
    const position = /at position (\d+)/.exec(message)?.[1]
    const line = position ? `:${text.slice(0, Number(position)).split('\n').length}` : ''
    const cause = message.replace(/( in JSON)? at position.*| is not valid JSON$/s, '').replace(/[\s\p{Cc}]+/gu, ' ')
    throw new ConfigError(`${file}${line}: not valid JSON: ${cause}.`)
  }
}
