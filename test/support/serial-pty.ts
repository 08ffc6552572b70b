import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { vi } from 'vitest'

/** A serial device made with socat. The product opens `path`; the test is the hardware. It starts unplugged. */
export function serialPty(onData = (_chunk: Buffer) => {}) {
  const folder = mkdtempSync(join(tmpdir(), 'waypost-pty-'))
  const path = join(folder, 'tty')
  let socat: ChildProcess | undefined

  async function unplug() {
    if (!socat) return
    const exited = once(socat, 'exit')
    socat.kill()
    socat = undefined
    await exited
  }

  return {
    path,
    async plugIn() {
      const child = spawn('socat', [`pty,raw,echo=0,link=${path}`, 'stdio'], { stdio: ['pipe', 'pipe', 'ignore'] })
      await once(child, 'spawn').catch((cause) => {
        throw new Error('This test needs socat.', { cause })
      })
      socat = child
      socat.stdout.on('data', onData)
      // Writes that are under way when it is unplugged are lost, as on a real line.
      socat.stdin.on('error', () => {})
      await vi.waitUntil(() => existsSync(path), { timeout: 20_000, interval: 10 })
    },
    /** Resolves when the bytes have left this process. Opening a port discards what was written before. */
    write: (bytes) => new Promise((resolve) => (socat ? socat.stdin.write(bytes, resolve) : resolve(undefined))),
    unplug,
    async close() {
      await unplug()
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
