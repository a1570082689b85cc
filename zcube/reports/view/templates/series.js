// A value for each port over time: loads or queues.

const MOST_FRAMES = 3000;

const fromBase64 = (text) => {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = characters.charCodeAt(place);
  return bytes;
};

class Series {
  frames = []; // in order of time; each has the values of some ports, and the others are zero
  gap = 0; // the usual time between two frames

  constructor(ValueArray, ports) {
    this.ValueArray = ValueArray;
    this.current = new ValueArray(ports);
  }

  /** Returns the new frames. */
  add({ times, ports, values }) {
    const all = new this.ValueArray(fromBase64(values).buffer);
    const added = times.map((time, row) => ({
      time,
      ports,
      values: all.subarray(row * ports.length, (row + 1) * ports.length),
    }));
    this.frames = this.frames.concat(added).slice(-MOST_FRAMES);
    this.gap = d3.median(d3.pairs(this.frames.slice(-200), (a, b) => b.time - a.time)) ?? 0;
    return added;
  }

  /** The frame whose interval holds this time, where a frame's time is its interval's end. */
  covering(time) {
    return this.frames[d3.bisector((frame) => frame.time).left(this.frames, time)];
  }

  /** The latest frame at this time. An idle fabric is not sampled, so an old one does not count. */
  latest(time) {
    const frame = this.frames[d3.bisector((one) => one.time).right(this.frames, time) - 1];
    return frame && time - frame.time <= 4 * this.gap ? frame : undefined;
  }

  /** Every port's value in a frame. The array is used again by the next call. */
  values(frame) {
    if (frame !== this.currentFrame) {
      this.currentFrame = frame;
      this.current.fill(0);
      frame?.ports.forEach((port, column) => (this.current[port] = frame.values[column]));
    }
    return this.current;
  }

  /** One port's times and values. */
  history(port, from = -Infinity, to = Infinity) {
    return this.frames
      .filter(({ time }) => from <= time && time <= to)
      .map(({ time, ports, values }) => {
        const column = d3.bisectLeft(ports, port);
        return [time, ports[column] === port ? values[column] : 0];
      });
  }
}
