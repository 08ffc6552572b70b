import type { JSX } from 'preact'
import { useId, useState } from 'preact/hooks'
import type { ListedUser } from '../../../services/user-changes.ts'
import { call } from '../api.ts'
import { Choice, Field, Form } from '../controls.tsx'
import { byLabels } from '../entries.tsx'

export const ROLES = {
  service: { title: 'Service', rights: 'For a manager or a program. Sees the site, and cannot change its setup' },
  handset: { title: 'Handset', rights: "For a carer's phone. Sees the site, and cannot speak for a device" },
  admin: { title: 'Admin', rights: 'Sees and changes everything, users included' },
  sensor: { title: 'Sensor', rights: 'For a sensor or radio. Publishes, and reads only what is listed' },
}
type Role = keyof typeof ROLES

const LABELS = {
  name: 'Name',
  password: 'Password',
  read: 'May read only',
  write: 'May publish only on',
  ids: 'Client ids',
}

type Fields = Record<string, string | undefined>

function Lines({
  name,
  user,
  hint,
}: {
  name: 'read' | 'write' | 'ids'
  user: ListedUser | undefined
  hint: string
}): JSX.Element {
  const id = useId()
  return (
    <div class="field">
      <label for={id}>{LABELS[name]}</label>
      <textarea
        id={id}
        name={name}
        rows={2}
        defaultValue={user?.[name]?.join('\n') ?? ''}
        spellcheck={false}
        autocapitalize="off"
      />
      <small>{hint}</small>
    </div>
  )
}

function linesIn(text: string | undefined): string[] | undefined {
  return text
    ?.split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
}

function PasswordFields(): JSX.Element {
  return (
    <>
      <Field
        label="Password"
        name="password"
        type="password"
        autocomplete="new-password"
        hint="8 characters at least"
        required
      />
      <Field label="Password again" name="passwordAgain" type="password" autocomplete="new-password" required />
    </>
  )
}

function passwordIn({ password, passwordAgain }: Fields): string | undefined {
  if (password !== passwordAgain) throw new Error('the two passwords differ.')
  return password
}

/** Without a `user`, one is added. */
export function UserForm({ user, onClose }: { user?: ListedUser; onClose(): void }): JSX.Element {
  const [role, setRole] = useState<Role>(user?.role ?? 'service')
  const save = async (fields: Fields): Promise<void> => {
    const [read, write, ids = []] = [fields.read, fields.write, fields.ids].map(linesIn)
    // A list with nothing in it allows nothing, and must not be taken for no list.
    const emptied = (before: string[] | undefined): null | undefined => (before?.length ? null : undefined)
    const request = {
      name: user?.name ?? fields.name,
      role,
      ids,
      code: fields.code !== undefined,
      read: read ?? emptied(user?.read),
      write: write ?? emptied(user?.write),
    }
    await call(`${user ? 'PUT' : 'POST'} /api/users`, { ...request, password: passwordIn(fields) }).catch(
      byLabels(LABELS),
    )
    onClose()
  }
  const options = Object.entries(ROLES).map(([value, { title }]) => [value, title] as const)
  return (
    <section class="card narrow">
      <Form action={user ? 'Save' : 'Add user'} onSubmit={save} onCancel={onClose}>
        {!user && <Field label="Name" name="name" hint="What they log in with" required />}
        <Choice
          label="Role"
          name="role"
          options={options}
          initial={role}
          hint={ROLES[role].rights}
          onChange={(each) => setRole(each as Role)}
        />
        {!user && <PasswordFields />}
        <label class="check">
          <input type="checkbox" name="code" defaultChecked={user?.code === true} /> May run code on the gateways
          (active subscriptions)
        </label>
        <details class="more" open={user !== undefined}>
          <summary>Topics and client ids</summary>
          <Lines
            name="read"
            user={user}
            hint="One topic filter a line, such as waypost/reading/#. Empty: as the role allows"
          />
          <Lines name="write" user={user} hint="One topic filter a line. Empty: as the role allows" />
          <Lines
            name="ids"
            user={user}
            hint="One a line, such as staff-*. Rules and badges know its clients by these too"
          />
        </details>
      </Form>
    </section>
  )
}

export function PasswordForm({ name, isOwn, onClose }: { name: string; isOwn: boolean; onClose(): void }): JSX.Element {
  const save = async (fields: Fields): Promise<void> => {
    await call('PUT /api/users', { name, password: passwordIn(fields) }).catch(byLabels(LABELS))
    onClose()
  }
  return (
    <section class="card narrow">
      <Form action="Set password" onSubmit={save} onCancel={onClose}>
        <p>{isOwn ? 'You will have to log in again with it.' : `Whatever is logged in as ${name} is logged out.`}</p>
        <PasswordFields />
      </Form>
    </section>
  )
}
