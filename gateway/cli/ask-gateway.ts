import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Answer } from '../admin/control/control.ts'
import { readJson } from '../admin/control/read-json.ts'
import { socketPath } from '../admin/control/socket-path.ts'
import type { Config } from '../config/load-config.ts'
import { FolderInUseError } from '../store/store-error.ts'
import { notOwner } from './not-owner.ts'

const ANSWER_TIMEOUT_MS = 30_000
const BUSY_FOLDER_ATTEMPTS = 40
const BUSY_FOLDER_PAUSE_MS = 250

export class NoGatewayError extends Error {}

/** Asks the gateway that runs on `config`'s data folder. If none does, the same handler runs here, on that folder. */
export async function askGateway<Result>(config: Config, name: string, args: unknown = {}): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      const answer =
        (await askRunning(config.data, name, args)) ??
        // Loading a whole gateway would double the time of a command that a running one answers.
        (await (await import('./use-folder.ts')).askFolder(config, name, args))
      if ('error' in answer) throw new Error(answer.error)
      return answer.result as Result
    } catch (error) {
      // A gateway is starting or stopping, or another command has the folder.
      if (!(error instanceof FolderInUseError) || attempt === BUSY_FOLDER_ATTEMPTS) throw error
      await sleep(BUSY_FOLDER_PAUSE_MS)
    }
  }
}

/** For what needs radios or links, which only a running gateway has. */
export async function askRunningGateway<Result>(config: Config, name: string, args: unknown = {}): Promise<Result> {
  const answer = await askRunning(config.data, name, args)
  if (!answer)
    throw new NoGatewayError(`no gateway is running on ${config.data}. Start it, or name its file with --config.`)
  if ('error' in answer) throw new Error(answer.error)
  return answer.result as Result
}

async function askRunning(folder: string, name: string, args: unknown): Promise<Answer | undefined> {
  let address: ReturnType<typeof socketPath> | undefined
  try {
    address = socketPath(folder)
    const socket = connect(address.path)
    const late = new Error(`the gateway did not answer within ${ANSWER_TIMEOUT_MS / 1000} s. It may still act.`)
    socket.setTimeout(ANSWER_TIMEOUT_MS, () => socket.destroy(late))
    socket.end(JSON.stringify({ name, args }))
    return (await readJson(socket)) as Answer
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT' || code === 'ECONNREFUSED') return undefined
    throw code === 'EACCES' ? notOwner(folder) : error
  } finally {
    address?.release()
  }
}
