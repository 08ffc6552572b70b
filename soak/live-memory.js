// Loaded before a gateway. Now and then it collects all garbage, and writes to a file how many bytes are left.
import { renameSync, writeFileSync } from 'node:fs'

const file = process.env.SOAK_MEMORY_FILE

function weigh() {
  globalThis.gc()
  const { heapUsed, external } = process.memoryUsage()
  writeFileSync(`${file}.new`, `${heapUsed + external}`)
  renameSync(`${file}.new`, file)
}

weigh()
setInterval(weigh, 30_000).unref()
