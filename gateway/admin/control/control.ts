import type { z } from 'zod'
import type { Journal } from '../../log/journal.ts'

export type Answer = { result: unknown } | { error: string }

/** What commands can ask of a gateway, by name. */
export class Control {
  private readonly handlers = new Map<string, (args: unknown) => unknown>()

  /** These are answered whatever the state of the disk. */
  private readonly onlyReading = new Set<string>()

  constructor(private readonly journal: Journal) {}

  /** `handler` returns plain JSON, or throws an error whose message the command prints. */
  handle<Args>(
    name: string,
    schema: z.ZodType<Args>,
    handler: (args: Args) => unknown,
    effect: 'reads' | 'writes' = 'writes',
  ): void {
    if (effect === 'reads') this.onlyReading.add(name)
    this.handlers.set(name, (args) => {
      const parsed = schema.safeParse(args)
      if (parsed.success) return handler(parsed.data)
      const [issue] = parsed.error.issues
      throw new Error(`${name}: ${issue?.path.join('.')}: ${issue?.message}`)
    })
  }

  /** Resolves once whatever the handler changed is on disk. */
  async answer(name: string, args: unknown): Promise<Answer> {
    const { journal } = this
    try {
      const handler = this.handlers.get(name)
      if (!handler) return { error: `the running gateway does not know "${name}". Restart it if it was upgraded.` }
      const result = await handler(args)
      if (this.onlyReading.has(name)) return { result }
      await new Promise<void>((resolve) => journal.whenSettled(resolve))
      if (journal.problem === undefined) return { result }
      return { error: `the gateway cannot write to disk (${journal.problem}). Any change is lost if it stops now.` }
    } catch (error) {
      return { error: (error as Error).message }
    }
  }
}
