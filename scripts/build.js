import { execFileSync } from 'node:child_process'
import { rmSync } from 'node:fs'
import { bundleConsole } from './bundle-console.js'
import { bundleNoble } from './bundle-noble.js'
import { bundleProgram } from './bundle-program.js'

const forNode = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' }

rmSync('dist', { recursive: true, force: true })

await bundleProgram(forNode)
await bundleNoble(forNode)
await bundleConsole()

execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.types.json'], { stdio: 'inherit' })
