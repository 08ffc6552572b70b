#!/usr/bin/env node
import { Command } from 'commander'
import { addDecodeCommands } from './decode.ts'

const program = new Command('waypost').description('An edge gateway with location-aware publish/subscribe.')

addDecodeCommands(program)

await program.parseAsync()
