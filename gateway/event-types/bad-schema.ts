export type SchemaPath = readonly (string | number)[]

/** Something wrong at `path` inside a schema. */
export class BadSchema extends Error {
  constructor(
    readonly path: SchemaPath,
    message: string,
  ) {
    super(message)
  }
}
