import { expect, test } from 'vitest'
import { referencePage } from '../../gateway/cli/config/reference-page.ts'

test('docs/configuration.md says what the schemas say', async () => {
  await expect(referencePage()).toMatchFileSnapshot('../../docs/configuration.md')
})
