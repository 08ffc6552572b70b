const REPEAT_MS = 2500
const tonesHz = { alarm: [880, 1175, 880], lost: [440, 330] }

export type Sound = keyof typeof tonesHz

/** Beeps, vibrates and keeps the screen on. A browser allows that only once the page has been touched. */
export class Sounder {
  private readonly audio = new AudioContext()
  private sound: Sound | undefined
  private timer: number | undefined

  constructor(onChange: () => void) {
    this.audio.addEventListener('statechange', onChange)
    const wake = (): void => {
      void this.audio.resume()
      if (!document.hidden) navigator.wakeLock?.request('screen').catch(() => {})
    }
    for (const event of ['click', 'visibilitychange']) document.addEventListener(event, wake)
  }

  get isOn(): boolean {
    return this.audio.state === 'running'
  }

  /** Until another is asked for. */
  play(sound: Sound | undefined): void {
    if (sound === this.sound) return
    this.sound = sound
    clearInterval(this.timer)
    if (!sound) return
    this.beep(sound)
    this.timer = window.setInterval(() => this.beep(sound), REPEAT_MS)
  }

  private beep(sound: Sound): void {
    if (!this.isOn) return
    navigator.vibrate?.([300, 100, 300])
    for (const [index, frequency] of tonesHz[sound].entries()) {
      const tone = new OscillatorNode(this.audio, { frequency, type: 'triangle' })
      const startS = this.audio.currentTime + index * 0.25
      tone.connect(this.audio.destination)
      tone.start(startS)
      tone.stop(startS + 0.2)
    }
  }
}
