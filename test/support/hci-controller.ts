const COMMAND = 0x01
const EVENT = 0x04
const COMMAND_COMPLETE = 0x0e
const LE_META = 0x3e
const COMMAND_DISALLOWED = 0x0c

const RESET = 0x0c03
const READ_LE_FEATURES = 0x2003
const SET_SCAN_ENABLE = 0x200c
const SET_EXTENDED_SCAN_ENABLE = 0x2042

/** What follows the status in a command's answer, by opcode. */
const ANSWERS = {
  3180: '0100', // Read LE Host Support
  4097: '09000009ffff0000', // Read Local Version: Bluetooth 5.0
  4105: '0100000000c0', // Read BD_ADDR
  8194: '1b0004', // LE Read Buffer Size
}

const hex = (text) => Buffer.from(text, 'hex')
const event = (code, ...parts) => {
  const parameters = Buffer.concat(parts.map((part) => Buffer.from(part)))
  return Buffer.concat([Buffer.from([EVENT, code, parameters.length]), parameters])
}

/** The behaviour of a Bluetooth controller that can scan, apart from any transport. */
export function hciController(send, { extended = false, refusesToScan = false } = {}) {
  let unread = Buffer.alloc(0)
  let scanning = false
  let filtersDuplicates = false

  function execute(opcode, parameters) {
    if (opcode === RESET) scanning = false
    if (opcode === READ_LE_FEATURES) return [0, 0, extended ? 0x10 : 0, 0, 0, 0, 0, 0, 0]
    if (opcode === (extended ? SET_EXTENDED_SCAN_ENABLE : SET_SCAN_ENABLE)) {
      const enable = parameters[0] === 1
      // Like many real controllers, it also refuses to stop a scan that is not running.
      if (enable ? refusesToScan : !scanning) return [COMMAND_DISALLOWED]
      scanning = enable
      filtersDuplicates = parameters[1] === 1
    }
    return [0, ...hex(ANSWERS[opcode] ?? '')]
  }

  return {
    isScanning: () => scanning,
    filtersDuplicates: () => filtersDuplicates,
    powerOff() {
      scanning = false
      unread = Buffer.alloc(0)
    },
    receive(chunk) {
      unread = Buffer.concat([unread, chunk])
      while (unread[0] === COMMAND && unread.length >= 4 + unread[3]) {
        const command = unread.subarray(0, 4 + unread[3])
        unread = unread.subarray(command.length)
        send(
          event(COMMAND_COMPLETE, [1], command.subarray(1, 3), execute(command.readUInt16LE(1), command.subarray(4))),
        )
      }
    },
    /** `data` is bytes or hex. `moreToCome` marks a fragment of an extended advertisement. */
    report({ address, rssi, data, moreToCome = false }) {
      const payload = typeof data === 'string' ? hex(data) : data
      const sender = hex(address.replaceAll(':', '')).reverse()
      if (!extended) return event(LE_META, [0x02, 1, 0, 1], sender, [payload.length], payload, [rssi])
      const header = [0x0d, 1, moreToCome ? 0x20 : 0, 0, 1]
      return event(LE_META, header, sender, [1, 0, 0xff, 0x7f, rssi], Buffer.alloc(9), [payload.length], payload)
    },
  }
}
