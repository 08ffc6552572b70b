import type { JSX } from 'preact'
import { useEffect } from 'preact/hooks'
import type { ListedUser } from '../../../services/user-changes.ts'
import { linkTo } from '../address.ts'
import { call, usePoll } from '../api.ts'
import { Problem, Removal, Tag } from '../controls.tsx'
import { EntryHeading, inOrder } from '../entries.tsx'
import { List } from '../list.tsx'
import type { PageProps } from '../page-props.ts'
import { PasswordForm, ROLES, UserForm } from './user-form.tsx'

const filters = Object.fromEntries(
  Object.entries(ROLES).map(([role, { title }]) => [`${title}s`, (user: ListedUser) => user.role === role]),
)
const close = (): void => location.assign('#users')

function inWords(list: string[] | undefined, otherwise: string): string {
  return list === undefined ? otherwise : list.join(', ') || 'Nothing'
}

function User({ user, isOwn, setsPassword }: { user: ListedUser; isOwn: boolean; setsPassword: boolean }): JSX.Element {
  const { name, inherited } = user
  const question = `Remove ${isOwn ? 'yourself' : name}? Whatever is logged in as ${name} is shut out at once.`
  return (
    <>
      <EntryHeading list="Users" title={name}>
        {!inherited && !setsPassword && (
          <>
            <a class="button" href={linkTo('users', name, { password: '1' })}>
              New password
            </a>
            <Removal
              action="Remove"
              question={question}
              remove={() => call('DELETE /api/users', { name }).then(close)}
            />
          </>
        )}
      </EntryHeading>
      {inherited && <p class="card">The parent site shares this user, and only it can change them.</p>}
      {!inherited &&
        (setsPassword ? (
          <PasswordForm name={name} isOwn={isOwn} onClose={close} />
        ) : (
          <UserForm user={user} onClose={close} />
        ))}
    </>
  )
}

export function UsersPage({ me, item, query }: PageProps): JSX.Element {
  const { data, error, refresh } = usePoll<{ users: ListedUser[] }>('GET /api/users', 10_000)
  useEffect(refresh, [item, query.add])
  const user = data?.users.find(({ name }) => name === item)
  if (user) return <User key={item} user={user} isOwn={item === me.user} setsPassword={!!query.password} />
  if (query.add) {
    return (
      <>
        <EntryHeading list="Users" title="Add a user" />
        <UserForm onClose={close} />
      </>
    )
  }
  return (
    <>
      <div class="heading">
        <h1>Users</h1>
        <a class="button primary" href="#users?add=1">
          Add a user
        </a>
      </div>
      <Problem text={error} />
      <List
        rows={data && [...data.users].sort((a, b) => inOrder(a.name, b.name))}
        keyOf={({ name }) => name}
        wordsOf={({ name, role, read = [], write = [], ids = [] }) => [name, role, ...read, ...write, ...ids]}
        filters={filters}
        columns={{
          User: ({ name, password, inherited, code }) => (
            <>
              <a href={linkTo('users', name)}>{name}</a> {name === me.user && <Tag tone="good">you</Tag>}{' '}
              {!password && <Tag tone="plain">certificate only</Tag>} {code && <Tag tone="plain">runs code</Tag>}{' '}
              {inherited && <Tag tone="plain">from the parent</Tag>}
            </>
          ),
          Role: ({ role }) => ROLES[role].title,
          Reads: ({ role, read }) => inWords(read, role === 'sensor' ? 'Nothing' : 'As the role allows'),
          Publishes: ({ write }) => inWords(write, 'As the role allows'),
          'Client ids': ({ ids }) => ids?.join(', '),
        }}
        empty="There are no users."
      />
    </>
  )
}
