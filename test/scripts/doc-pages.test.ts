import { expect, test } from 'vitest'
import { devicesPage } from '../../scripts/docs/devices-page.ts'
import { referencePage } from '../../scripts/docs/reference-page.ts'

test('docs/reference/configuration.md says what the schemas say', async () => {
  await expect(referencePage()).toMatchFileSnapshot('../../docs/reference/configuration.md')
})

test('docs/reference/devices.md says what the profiles say', async () => {
  await expect(devicesPage()).toMatchFileSnapshot('../../docs/reference/devices.md')
})
