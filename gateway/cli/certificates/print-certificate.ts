import { X509Certificate } from 'node:crypto'
import { loadConfig } from '../../config/load-config.ts'
import { askGateway } from '../ask-gateway.ts'

export async function printCertificate(options: { config?: string; replace?: boolean }): Promise<void> {
  const { config } = loadConfig(options.config)
  const pem = options.replace
    ? await askGateway<string>(config, 'certificate replace')
    : await askGateway<string>(config, 'certificate', { joinsOthers: !!config.overlay?.mesh?.length })
  process.stdout.write(pem)
  console.error(`SHA-256 fingerprint: ${new X509Certificate(pem).fingerprint256}`)
  if (options.replace) console.error('Handsets cannot connect over TLS until they have this certificate.')
  if (config.mqtt.tls) console.error('This gateway does not use it: it serves the files in mqtt.tls.')
}
