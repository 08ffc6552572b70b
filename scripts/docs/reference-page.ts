import { z } from 'zod'
import { normaliseAddress } from '../../device-profiles/address.ts'
import { configSchema } from '../../gateway/config/config-schema.ts'
import { siteSchema } from '../../gateway/site/site-definition.ts'

const INTRODUCTION = `# Configuration

<!-- Generated from the schemas. To refresh it: npx vitest run test/scripts/doc-pages.test.ts -u -->

\`waypost run --config waypost.yaml\` reads the settings of one gateway. Their \`site\` key names a second file, which
describes the places, radios and devices of the whole site. With no file, a gateway listens on \`127.0.0.1:1883\` and
uses the Bluetooth radio that it finds. With a file, only the adapters named in it run.

\`\`\`yaml
name: hall
site: site.yaml
mqtt:
  listen: [mqtt://127.0.0.1:1883]
adapters:
  ble: { driver: hci }
  gps: { port: /dev/ttyUSB0, baud: 9600 }
\`\`\`

- Paths are relative to the file that holds them. A file may have up to 4 MB.
- Durations take \`ms\`, \`s\`, \`min\`, \`h\` or \`d\`. Sizes take \`kB\`, \`MB\`, \`GB\` (powers of 1,000) or \`KiB\`, \`MiB\`, \`GiB\`.
- A list of one item needs no brackets. Names stay as written: \`007\` is not 7.
- \`ble\`, \`gps\`, \`console\` and \`homeassistant\` may be \`false\`.
- An unknown key or a bad value stops the start with exit status 2 and one line for each problem:

\`\`\`
site.yaml:14: devices.fridge.place: no place "home.lounje". Did you mean "home.lounge"?
\`\`\`

## Text files

Settings, CSV and other text files may be UTF-8, UTF-16 or Windows-1252, with any line endings or byte order mark. CSV
may be separated by commas, semicolons, tabs or bars. Its columns may be in any order and letter case, with units in
brackets. Title rows and empty rows are skipped.`

const SITE_INTRODUCTION = '[Editing the site](../guides/site-file.md) says when changes to this file apply.'

interface Setting {
  key: string
  takes?: string | undefined
  fallback?: unknown
  meaning?: string | undefined
  optional?: boolean
  listed?: boolean
}

/** docs/reference/configuration.md. */
export function referencePage(): string {
  const sections = [
    INTRODUCTION,
    '## waypost.yaml',
    settingsTable(configSchema),
    '## site.yaml',
    SITE_INTRODUCTION,
    settingsTable(siteSchema(normaliseAddress)),
  ]
  return `${sections.join('\n\n')}\n`
}

function settingsTable(schema: z.ZodType): string {
  const rows = [...settingsIn(schema, { key: '' })].map(
    ({ key, takes = '', fallback, meaning = '', optional, listed }) => [
      `\`${key}\``,
      listed ? `a list, each ${takes}` : takes,
      fallback === undefined ? (optional ? '' : 'required') : `\`${fallback}\``,
      meaning,
    ],
  )
  return table(['Key', 'Takes', 'Default', 'Meaning'], rows)
}

/** Unwraps `schema` layer by layer, gathering what each layer says, down to the values that have a title. */
function* settingsIn(schema: z.core.$ZodType, outer: Setting): Iterable<Setting> {
  const meta = z.globalRegistry.get(schema)
  const setting = { ...outer, takes: meta?.title, meaning: outer.meaning ?? meta?.description }
  if (setting.takes !== undefined) yield { ...setting, optional: setting.optional || schema instanceof z.ZodOptional }
  else if (schema instanceof z.ZodOptional) yield* settingsIn(schema.unwrap(), { ...setting, optional: true })
  else if (schema instanceof z.ZodPrefault)
    yield* settingsIn(schema.unwrap(), { ...setting, fallback: schema.def.defaultValue })
  else if (schema instanceof z.ZodPipe)
    yield* settingsIn(schema.in instanceof z.ZodTransform ? schema.out : schema.in, setting)
  else if (schema instanceof z.ZodArray) yield* settingsIn(schema.element, { ...setting, listed: true })
  else if (schema instanceof z.ZodMap)
    yield* settingsIn(schema.valueType, { key: `${outer.key}.<name>`, optional: true, meaning: setting.meaning })
  else if (schema instanceof z.ZodObject) {
    const prefix = outer.key && `${outer.key}${outer.listed ? '[]' : ''}.`
    for (const [key, child] of Object.entries(schema.shape)) yield* settingsIn(child, { key: prefix + key })
  } else throw new Error(`the schema of ${outer.key} needs a title for the reference page`)
}

/** Padded as the formatter wants it. */
export function table(headings: string[], rows: string[][]): string {
  const widths = headings.map((heading, column) =>
    Math.max(heading.length, ...rows.map((row) => row[column]?.length ?? 0)),
  )
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`
  return [headings, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n')
}
