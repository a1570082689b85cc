// A track is one case on one fabric: its scene, and all that is known to have happened on it.
// Ports are numbers. 2i and 2i + 1 are the two ends of cable i, and a port stands for the direction that leaves it.

const MOST_LIVE_PAUSES = 5000; // of one port
const MAJOR_ROOT = 0.1; // of the worst root's pauses; a root with fewer is not flagged
const cableOf = (port) => port >> 1;

class Track {
  end = 0;
  revision = 0; // counts the changes of all but the samples
  transfers = new Map(); // by id
  pauses = new Map(); // by port, in order of time
  pausedSince = new Map(); // by port, in a live track: the start of a pause that has not ended
  changes = [];
  deepest = 0; // of all queues
  worstSample = null; // of a switch's queue

  constructor(message) {
    Object.assign(this, { notes: [], hotLinks: [], deadlock: [], peaks: [], listsAll: true }, message);
    const ports = this.scene.portNodes.length;
    this.loads = new Series(Uint8Array, ports);
    this.queues = new Series(Float32Array, ports);
    this.name = this.case === "main" ? this.label : `${this.label} · ${this.case}`;
    this.linkOfCable = [];
    for (const link of this.scene.links) for (const port of link.ports) this.linkOfCable[cableOf(port)] = link;
    this.portsOfShape = this.scene.shapes.map(() => []);
    for (const { a, b, ports: forward } of this.scene.links) {
      for (const port of forward) {
        this.portsOfShape[a].push(port);
        this.portsOfShape[b].push(port ^ 1);
      }
    }
  }

  update({ end, loads, queues, transfers = [], pauses = [], pausedSince, changes = [], listsAll }) {
    this.listsAll = listsAll ?? this.listsAll;
    this.end = Math.max(this.end, end);
    if (loads) this.loads.add(loads);
    if (queues) this.queues.add(queues).forEach((frame) => this.#noteDepths(frame));
    for (const transfer of transfers) this.transfers.set(transfer.id, transfer);
    for (const [port, start, stop, share, count, cause, root] of pauses) {
      if (!this.pauses.has(port)) this.pauses.set(port, []);
      const ofPort = this.pauses.get(port);
      if (ofPort.push({ port, start, end: stop, share, count, cause, root }) > MOST_LIVE_PAUSES && this.live)
        ofPort.shift();
    }
    if (pausedSince) this.pausedSince = new Map(pausedSince);
    this.changes.push(...changes);
    if (transfers.length || pauses.length || changes.length) this.revision++;
  }

  #noteDepths({ time, ports, values }) {
    values.forEach((bytes, column) => {
      if (bytes > this.deepest) this.deepest = bytes;
      if (bytes > (this.worstSample?.bytes ?? 0) && !this.isNic(ports[column]))
        this.worstSample = { time, port: ports[column], bytes };
    });
  }

  /** The earliest time that a live track still remembers. */
  get start() {
    return this.live && this.queues.frames.length === MOST_FRAMES ? this.queues.frames[0].time : 0;
  }

  /** Pauses come and go faster than a picture can, so one is shown for this long after it. */
  get glimpse() {
    return this.live ? 2 * this.queues.gap : this.end / 200;
  }

  linkOf = (port) => this.linkOfCable[cableOf(port)];
  shapeOf = (port) => (this.linkOf(port).ports.includes(port) ? this.linkOf(port).a : this.linkOf(port).b);
  isNic = (port) => this.scene.portNodes[port] < this.scene.gpus;
  nodeName = (port) => this.scene.names[this.scene.portNodes[port]];
  portName = (port) => `${this.nodeName(port)}-eth${this.scene.portNumbers[port]}`;
  linkName = (port) => `${this.portName(port)} → ${this.nodeName(port ^ 1)}`;
  pathName = (path) => [this.nodeName(path[0]), ...path.map((port) => this.nodeName(port ^ 1))].join(" → ");

  portNamed(name) {
    return this.scene.portNodes.findIndex((_, port) => this.portName(port) === name);
  }

  /** The ports that are drawn as one with this one. */
  bundle(port) {
    const { ports } = this.linkOf(port);
    return ports.includes(port) ? ports : ports.map((other) => other ^ 1);
  }

  /** The shapes that have no cable left. */
  deadShapes(down) {
    const isAlive = (port) => !down.has(cableOf(port)) && this.shapeOf(port) !== this.shapeOf(port ^ 1);
    return new Set(
      d3.range(down.size && this.portsOfShape.length).filter((shape) => !this.portsOfShape[shape].some(isAlive)),
    );
  }

  /** This track's copy of another's transfer. A scheduler may have sent it elsewhere; some workloads' ids mean nothing here. */
  sameTransfer(other, id) {
    const [ours, theirs] = [this.transfers.get(id), other?.transfers.get(id)];
    return other?.case === this.case && ours && ours.src === theirs?.src && ours.bytes === theirs.bytes
      ? ours
      : undefined;
  }

  /** The switch's port with the highest peak, which may have come between two samples. `time` is its deepest sample's. */
  get worstQueue() {
    if (this.live || !this.queues.frames.length) return this.worstSample;
    if (this.worstPeak === undefined) {
      const port = d3.greatest(d3.range(this.peaks.length), (one) => (this.isNic(one) ? 0 : this.peaks[one]));
      const [time, sampled] = d3.greatest(this.queues.history(port), ([, bytes]) => bytes);
      this.worstPeak = this.peaks[port] && !this.isNic(port) ? { port, time, sampled, bytes: this.peaks[port] } : null;
    }
    return this.worstPeak;
  }

  changeAt(time) {
    return this.changes.findLast((change) => change.time <= time);
  }

  stateAt(time) {
    const change = this.changeAt(time);
    const paused = new Map();
    const roots = new Set();
    const over = time > this.end && !this.deadlock.length;
    const at = Math.min(time, this.end);
    for (const port of over ? [] : new Set([...this.pauses.keys(), ...this.pausedSince.keys()])) {
      for (const [pause, overlap] of this.pausesDuring(port, at - this.glimpse, at)) {
        paused.set(port, (paused.get(port) ?? 0) + overlap / this.glimpse);
        roots.add(this.rootOf(pause));
      }
    }
    roots.delete(null);
    const loadFrame = over ? undefined : (this.loads.covering(at) ?? (this.live ? this.loads.latest(at) : undefined));
    const queueFrame = over ? undefined : this.queues.latest(at);
    return {
      loadFrame,
      change,
      loads: this.loads.values(loadFrame),
      queues: this.queues.values(queueFrame),
      queuedPorts: queueFrame?.ports ?? [],
      paused,
      roots,
      down: new Set(change?.down),
      slow: new Set(change?.slow),
    };
  }

  /** A port's pauses between two times, each with how long it stopped the port between them. */
  pausesDuring(port, from, to) {
    const ended = this.pauses.get(port) ?? [];
    const found = [];
    for (let place = d3.bisector((pause) => pause.end).right(ended, from); ended[place]?.start < to; place++)
      found.push(ended[place]);
    const start = this.pausedSince.get(port);
    if (start < to)
      found.push({ port, start, end: this.end, share: 1, count: 1, cause: ended.at(-1)?.cause ?? null, root: null });
    return found.map((pause) => [
      pause,
      pause.share * Math.max(0, Math.min(to, pause.end) - Math.max(from, pause.start)),
    ]);
  }

  /** The congested port that set a pause off, or null. In a live track it is found by following what was waited for. */
  rootOf(pause) {
    if (this.live && !pause.settled) {
      pause.root = this.#followWaits(pause);
      pause.settled = pause.end < this.end - 5 * this.glimpse; // by then the pauses further on have arrived
    }
    return pause.root;
  }

  #followWaits(pause) {
    for (const seen = new Set(); pause.cause !== null && !seen.has(pause.port);) {
      seen.add(pause.port);
      const further = this.pausesDuring(pause.cause, pause.start - this.glimpse, pause.end + this.glimpse);
      if (!further.length) return pause.cause;
      [pause] = d3.greatest(further, ([, overlap]) => overlap);
    }
    return null;
  }

  /** Each root with the number of its pauses, the ports that they stopped, and when they were half over. The worst is first. */
  roots() {
    if (this.rootsRevision !== this.revision) {
      this.rootsRevision = this.revision;
      const pauses = [...this.pauses.values()].flat();
      this.knownRoots = d3
        .groups(pauses, (pause) => this.rootOf(pause))
        .filter(([port]) => port !== null)
        .map(([port, caused]) => ({
          port,
          count: d3.sum(caused, (pause) => pause.count),
          stopped: new Set(caused.map((pause) => pause.port)),
          time: d3.sort(caused, (pause) => pause.end)[caused.length >> 1].end,
        }))
        .sort((a, b) => b.count - a.count)
        .map((root, _, [worst]) => ({ ...root, major: root.count >= MAJOR_ROOT * worst.count }));
    }
    return this.knownRoots;
  }

  /** When a transfer ended. One that was cut off ended with the failure, or as it started. */
  endOf(transfer) {
    if (transfer.took !== null) return transfer.start + transfer.took;
    if (transfer.stopped || !transfer.cutOff) return transfer.stopped ?? this.end;
    const cutAll = (change) => transfer.paths.every((path) => path.some((port) => change.down.includes(cableOf(port))));
    return (
      (transfer.paths.length && this.changes.find((change) => change.time >= transfer.start && cutAll(change))?.time) ||
      transfer.start
    );
  }

  activeAt(time) {
    return [...this.transfers.values()].filter((transfer) => transfer.start <= time && time <= this.endOf(transfer));
  }

  /** Whether a transfer has a path through this port that avoids the cables that are `down`. */
  crosses(transfer, port, down = new Set()) {
    return transfer.paths.some((path) => path.includes(port) && !path.some((other) => down.has(cableOf(other))));
  }
}
