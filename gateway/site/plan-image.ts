/** Every member keeps them all in memory, and one message between members may carry them all. */
export const MAX_PLAN_IMAGE_BYTES = 400_000
export const MAX_PLAN_IMAGES = 16

/** A registry record of the kind `plans`, under a floor's name: the picture that the console draws that floor on. */
export interface PlanImage {
  type: string
  /** Base64. */
  data: string
  /** Changes with `data`. */
  digest: string
  /** The lower left corner and the size, in metres on the floor. */
  x: number
  y: number
  width: number
  height: number
}
