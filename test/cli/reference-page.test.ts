import { expect, test } from 'vitest'
import { devicesPage } from '../../gateway/cli/config/devices-page.ts'
import { referencePage } from '../../gateway/cli/config/reference-page.ts'

test('docs/configuration.md says what the schemas say', async () => {
  await expect(referencePage()).toMatchFileSnapshot('../../docs/configuration.md')
})

test('docs/devices.md says what the profiles say', async () => {
  await expect(devicesPage()).toMatchFileSnapshot('../../docs/devices.md')
})
