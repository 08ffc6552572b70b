import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, startGateway, temporaryFolder } from '../support/gateway-process.ts'
import { stockClient } from '../support/stock-client.ts'

/** A small file system that lasts as long as the test, in a mount namespace that the gateway joins. */
async function smallDisk() {
  const data = temporaryFolder()
  const script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec cat'
  const holder = spawn('unshare', ['-rm', 'sh', '-c', script, data], { stdio: ['pipe', 'pipe', 'inherit'] })
  onTestFinished(() => holder.kill())
  expect(String(await Promise.race([once(holder.stdout, 'data'), once(holder, 'exit')]))).toBe('mounted\n')
  const path = (name) => join(`/proc/${holder.pid}/root`, data, name)
  const wrapper = ['nsenter', '-t', `${holder.pid}`, '-U', '-m', '--preserve-credentials']
  return {
    path,
    start: () => startGateway({ config: { data }, wrapper }),
    fill: () => expect(() => writeFileSync(path('ballast'), Buffer.alloc(5 << 20))).toThrow('ENOSPC'),
    free: () => rmSync(path('ballast')),
  }
}

/** Publishes while the disk is full, then makes room. Returns what was published. */
async function publishThroughFullDisk(gateway, disk) {
  const observer = await stockClient(gateway.url)
  await observer.subscribeAsync(['waypost/gateway/hall', 'chatter'])
  const publisher = await stockClient(gateway.url)
  const texts = Array.from({ length: 50 }, (_, index) => `${index}`)
  let acknowledged = 0
  const published = texts.map((text) => publisher.publishAsync('alarm', text, { qos: 1 }).then(() => acknowledged++))
  await eventually(() => expect(observer.bodies('hall').at(-1).diskProblem).toMatch(/full|space/))
  await observer.publishAsync('chatter', 'still here')
  await eventually(() => expect(observer.texts('chatter')).toEqual(['still here']))
  expect(acknowledged).toBe(0)
  disk.free()
  await Promise.all(published)
  await eventually(() => expect(observer.bodies('hall').at(-1).diskProblem).toBeUndefined())
  return texts
}

test.each(['while running', 'at a start', 'after a kill', 'with a damaged database', 'without the origin file'])(
  'a disk that is full %s holds back acknowledgements and loses nothing',
  async (when) => {
    const disk = await smallDisk()
    const gateway = await disk.start()
    const resume = () => stockClient(gateway.url, { clientId: 'nurse', clean: false })
    const away = await resume()
    await away.subscribeAsync('alarm', { qos: 1 })
    await away.endAsync()
    await (await stockClient(gateway.url)).publishAsync('alarm', 'before', { qos: 1 })

    if (when !== 'while running') await gateway.stop(when === 'after a kill' ? 'SIGKILL' : 'SIGTERM')
    const database = disk.path('waypost.db')
    if (when === 'with a damaged database') writeFileSync(database, readFileSync(database).fill(0, 0, 4096))
    if (when === 'without the origin file') rmSync(disk.path('origin'))
    disk.fill()
    if (when !== 'while running') await gateway.start()
    const texts = await publishThroughFullDisk(gateway, disk)

    await gateway.kill()
    await gateway.start()
    const back = await resume()
    await back.caughtUp()
    expect(back.texts()).toEqual(['before', ...texts])
    expect(gateway.log.includes('MAY HAVE BEEN LOST')).toBe(when === 'with a damaged database')
  },
)

test('a gateway starts in an empty folder on a full disk', async () => {
  const disk = await smallDisk()
  disk.fill()
  const gateway = await disk.start()
  await publishThroughFullDisk(gateway, disk)
  expect(gateway.log).not.toContain('damaged')
})
