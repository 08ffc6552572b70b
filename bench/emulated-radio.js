// The tests' controller has no types, so it is reached through this file and its declaration.
export { hciController } from '../test/support/hci-controller.ts'
