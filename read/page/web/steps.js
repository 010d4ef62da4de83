// Unpacks the instructions of an engine's waves.

/** Every instruction of every wave, by wave. The format is that of `Log` in spool.rs. */
class Steps {
  /**
   * @param {Uint8Array} bytes
   * @param {Engine} engine
   */
  constructor(bytes, engine) {
    const total = engine.waves.reduce((sum, wave) => sum + wave[6], 0);
    this.time = new Float64Array(total);
    this.category = new Uint8Array(total);
    this.stall = new Uint32Array(total);
    this.duration = new Uint32Array(total);
    /** The page's site, or -1. */
    this.site = new Int32Array(total);
    /** Where each wave's steps begin, and at last where they all end. */
    this.starts = [0];

    let at = 0;
    const next = () => {
      let zigzag = 0;
      for (let scale = 1, byte = 0x80; byte >= 0x80; scale *= 0x80) {
        byte = bytes[at++];
        zigzag += (byte & 0x7f) * scale;
      }
      return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    };
    let index = 0;
    for (const wave of engine.waves) {
      for (let time = 0, end = index + wave[6]; index < end; index++) {
        this.time[index] = time += next();
        this.category[index] = next();
        this.stall[index] = next();
        this.duration[index] = next();
        const site = next();
        this.site[index] = site < 0 ? -1 : (engine.sites[site] ?? -1);
      }
      this.starts.push(index);
    }
  }

  /**
   * @param {string} base64
   * @param {Engine} engine
   */
  static async unpack(base64, engine) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
    const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
    return new Steps(new Uint8Array(await new Response(stream).arrayBuffer()), engine);
  }

  /**
   * What a wave is doing at `time`, and until when: the step, or -1 while it idles.
   * @param {number} wave
   * @param {number} time
   */
  at(wave, time) {
    const [first, end] = [this.starts[wave], this.starts[wave + 1]];
    const next = first + partitionPoint(end - first, (index) => this.time[first + index] <= time);
    const nextTime = next < end ? this.time[next] : Infinity;
    const step = next - 1;
    if (next === first || time >= this.time[step] + this.duration[step]) {
      return { step: -1, isStalled: false, until: nextTime };
    }
    const isStalled = time < this.time[step] + this.stall[step];
    const until = this.time[step] + (isStalled ? this.stall[step] : this.duration[step]);
    return { step, isStalled, until: Math.min(until, nextTime) };
  }
}
