// Makes the compiler fail when what a child sends and what its parent accepts come apart. It names the field.
import type { z } from 'zod'
import type { Condition } from '../../filters/conditions/condition.ts'
import type { UplinkMessage } from '../../overlay/links/messages.ts'
import type { ChildMessage } from './child-messages.ts'
import type { condition } from './filter-shapes.ts'

/** Every value that may stand anywhere in `Value`, as texts such as `begin.waitMs: number`. */
type Leaves<Value, Path extends string> = unknown extends Value
  ? `${Path}: unknown`
  : Value extends Uint8Array
    ? `${Path}: bytes`
    : Value extends readonly unknown[]
      ? number extends Value['length']
        ? Leaves<Value[number], `${Path}[]`>
        : { [Index in keyof Value]: Leaves<Value[Index], `${Path}[${Index & string}]`> }[number]
      : Value extends Condition
        ? `${Path}: condition`
        : Value extends object
          ? Fields<Value, Value extends { type: infer Type extends string } ? `${Path}<${Type}>` : Path>
          : `${Path}: ${NameOf<Value>}`

type Fields<Value, Path extends string> = {
  [Key in keyof Value & string]: Leaves<Value[Key], `${Path}.${string extends Key ? '*' : Key}`>
}[keyof Value & string]

type NameOf<Value> = string extends Value
  ? 'string'
  : number extends Value
    ? 'number'
    : `${Value & (string | number | boolean | null | undefined)}`

/** Conditions nest, so `Leaves` stops at one, and each kind is compared here. */
type Conditions<Each> = Each extends { type: infer Type extends string } ? Fields<Each, `condition<${Type}>`> : never

type Sent = Leaves<UplinkMessage, ''> | Conditions<Condition>
type Accepted = Leaves<ChildMessage, ''> | Conditions<z.output<typeof condition>>

/** A child has no mesh peers to name and copies only some tables. Notices may be of a later release. */
type Intended =
  | `<${'hello' | 'announce'}>.peers[]: string`
  | `<${'digest' | 'records' | 'removal-check' | 'removal-checked'}>.table: ${string}`
  | `<${'digest>.lineage' | 'records>.cleared' | 'removal-checked>.live' | 'removal-checked>.awaited'}${string}`
  | `<records>.${'values' | 'entries'}[]${string}`
  | `<offer>.version.exchange.notices.${'gaps[].cause' | `others[]<${string}>.*`}: ${string}`

type None<Drift extends never> = Drift

export type SentButRefused = None<Exclude<Sent, Accepted | Intended>>
export type AcceptedButNeverSent = None<Exclude<Accepted, Sent | Intended>>
