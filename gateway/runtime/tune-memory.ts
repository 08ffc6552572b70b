import { setFlagsFromString } from 'node:v8'
import { hashOnOneThread } from '../auth/password-hash.ts'
import { collectBuffersEarly } from '../store/spent-buffers.ts'
import { letYoungGenerationGrow } from './young-generation.ts'

const SMALL_MEMORY_BYTES = 200e6

/** For a process that is a gateway and nothing else. With little memory, it spends time to keep little garbage. */
export function tuneMemory(memoryBytes: number): void {
  const isSmall = memoryBytes < SMALL_MEMORY_BYTES
  letYoungGenerationGrow(!isSmall)
  if (!isSmall) {
    // Once a flag has changed, V8 refuses Node's precompiled modules, and the store's thread takes twice as long to start.
    process.once('worker', (worker) => worker.once('online', () => tuneOldGeneration(100)))
    return
  }
  tuneOldGeneration(10)
  // V8 undoes that whenever it makes a heap for a thread.
  process.on('worker', (worker) => {
    for (const event of ['online', 'message']) worker.prependOnceListener(event, () => letYoungGenerationGrow(false))
  })
  collectBuffersEarly()
  hashOnOneThread()
}

function tuneOldGeneration(growthPercent: number): void {
  // Left to itself, V8 lets the heap grow to four times what is live before it collects.
  setFlagsFromString(`--heap-growing-percent=${growthPercent}`)
  // V8 would make messages in the old space, where the dead ones keep their payloads alive until a full collection.
  setFlagsFromString('--no-allocation-site-pretenuring')
}
