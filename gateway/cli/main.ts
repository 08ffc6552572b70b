#!/usr/bin/env node
import { Command } from 'commander'

const program = new Command('waypost').description('An edge gateway with location-aware publish/subscribe.')

await program.parseAsync()
