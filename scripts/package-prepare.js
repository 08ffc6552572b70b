import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'

// npm runs this in its clone of a git URL. For a global install it has left out the tools that the build needs.
if (!existsSync('node_modules/esbuild')) {
  const { npm_config_global, npm_config_install_links } = process.env
  if (npm_config_global === 'true' && npm_config_install_links !== 'true') {
    console.error('A global install from git needs --install-links: npm install -g --install-links URL')
    process.exit(1)
  }
  const here = ['--global=false', '--location=project', '--prefix=.']
  execFileSync('npm', ['ci', ...here, '--include=dev', '--ignore-scripts', '--no-audit'], { stdio: 'inherit' })
}
await import('./build.js')
