import { MAX_PLAN_IMAGE_BYTES } from '../../../site/plan-image.ts'

const LONGEST_SIDE_PX = 2400

/** Base64 that fits the gateway's limit, and the picture's height over its width. A photo's metadata stays behind. */
export async function shrinkImage(file: Blob): Promise<{ data: string; aspect: number }> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error('this file is not a picture that the browser can read. Use PNG, JPEG or WebP.')
  })
  const canvas = document.createElement('canvas')
  const context = canvas.getContext('2d') as CanvasRenderingContext2D
  for (let scale = Math.min(1, LONGEST_SIDE_PX / Math.max(bitmap.width, bitmap.height)); ; scale *= 0.8) {
    canvas.width = Math.ceil(bitmap.width * scale)
    canvas.height = Math.ceil(bitmap.height * scale)
    context.fillStyle = '#fff'
    context.fillRect(0, 0, canvas.width, canvas.height)
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height)
    for (const type of ['image/png', 'image/jpeg']) {
      const [, data = ''] = canvas.toDataURL(type, 0.8).split(',')
      if (data.length * 0.75 <= MAX_PLAN_IMAGE_BYTES) return { data, aspect: bitmap.height / bitmap.width }
    }
  }
}
