import type { LoadSandbox } from '../../rules/active/sandbox.ts'

/** QuickJS stays out of memory until a subscription has a call to make. */
export const loadSandbox: LoadSandbox = (done) =>
  void import('./quickjs-sandbox.ts')
    .then(({ loadQuickJs }) => loadQuickJs())
    .then(done, (error) => done(new Error(String(error))))
