/** What one end of a circuit may have sent that the other has not yet taken. It is all that a relay ever holds. */
export const WINDOW_BYTES = 256 << 10
/** Counted for each frame, so that the window also bounds a flood of small ones. */
const FRAME_OVERHEAD_BYTES = 128

/** What travels along a circuit. `run` tells a gateway from another of the same name. */
export type CircuitFrame =
  /** `path` has both ends. With `replaces`, the sender has a link to the far end that has fallen silent. */
  | { type: 'open'; path: readonly string[]; run: string; replaces: boolean }
  | { type: 'accept'; run: string }
  /** A piece of an encoded link message. */
  | { type: 'data'; bytes: Uint8Array; last: boolean }
  | { type: 'credit'; bytes: number }
  /** The sender's further messages come by the direct link. */
  | { type: 'moved' }
  | { type: 'close'; reason: string }

/** How much of the window a frame takes. */
export function costOf(frame: CircuitFrame): number {
  return frame.type === 'data' ? frame.bytes.length + FRAME_OVERHEAD_BYTES : 0
}
