import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'

// npm runs this in its clone of a git URL. For a global install it has left out the tools that the build needs.
if (!existsSync('node_modules/esbuild')) {
  const here = ['--global=false', '--location=project', '--prefix=.']
  execFileSync('npm', ['ci', ...here, '--include=dev', '--ignore-scripts', '--no-audit'], { stdio: 'inherit' })
}
await import('./build.js')
