import { printable } from '../../base/printable.ts'
import { examine } from './examine.ts'
import type { Finding } from './finding.ts'
import { Machine } from './machine.ts'

const LEVEL_WIDTH = 9
const CHECK_WIDTH = 13

export async function doctor(options: { config?: string; json?: boolean }): Promise<void> {
  const findings = await examine(options.config, new Machine())
  const problems = findings.filter(({ level }) => level === 'problem').length
  const total = problems === 1 ? '1 problem.' : `${problems || 'No'} problems.`
  console.log(
    options.json ? JSON.stringify({ ok: problems === 0, findings }) : [...findings.map(describe), '', total].join('\n'),
  )
  if (problems > 0) process.exitCode = 1
}

function describe({ level, check, message, fix }: Finding): string {
  const line = `${(level === 'problem' ? 'PROBLEM' : level).padEnd(LEVEL_WIDTH)}${check.padEnd(CHECK_WIDTH)}${printable(message)}`
  return fix ? `${line}\n${' '.repeat(LEVEL_WIDTH + CHECK_WIDTH)}Fix: ${printable(fix)}` : line
}
