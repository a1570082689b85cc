// What the page is showing: its tracks, the one clock that they play on, and what has been clicked.

const WHOLE_RUN_S = 20; // how long a replay takes at speed 1

const view = {
  tracks: new Map(), // by id
  shown: [null, null], // the ids of the two panels' tracks
  run: { controls: false },
  state: "loading",
  time: 0,
  speed: 1,
  playing: false,
  following: false, // whether the clock keeps up with a live track
  liveId: null,
  listsMore: false,
  selection: null, // a track's `id` with one of: `port`, `transfer`, `shape`, `traces`
  draw: () => {},

  get shownTracks() {
    return this.shown.map((id) => this.tracks.get(id)).filter(Boolean);
  },
  get start() {
    return d3.min(this.shownTracks, (track) => track.start) ?? 0;
  },
  get end() {
    return d3.max(this.shownTracks, (track) => track.end) ?? 0;
  },
  /** The bytes that fill a queue's mark. Both fabrics have one scale, so that they can be compared. */
  get fullTank() {
    return d3.max(this.shownTracks, (track) => track.deepest);
  },
  /** The fabric's seconds in one of the viewer's. */
  get pace() {
    return this.speed * (this.run.controls ? 1 : this.end / WHOLE_RUN_S);
  },

  seek(time) {
    this.time = Math.max(this.start, Math.min(this.end, time));
    this.playing = this.following = false;
    this.changed();
  },

  play(playing) {
    if (playing && this.time >= this.end) this.time = this.start;
    this.playing = playing;
    this.following = false;
    this.playedAt = performance.now();
    this.changed();
  },

  /** With a `time`, the clock goes there too, unless it is following a live track. */
  select(track, what, time) {
    this.selection = what && { id: track.id, ...what };
    if (time !== undefined && !this.following) this.seek(time);
    this.changed();
  },

  /** Draw once more. A live page draws only when something has changed, which leaves the processor to the run. */
  changed() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      this.advance();
      this.draw();
      if (this.playing) this.changed();
    });
  },

  advance() {
    if (this.playing) {
      const now = performance.now();
      this.time += ((now - this.playedAt) / 1000) * this.pace;
      this.playedAt = now;
      if (this.time >= this.end)
        [this.playing, this.following] = [false, this.state === "running" && this.shown.includes(this.liveId)];
    }
    if (this.following) this.time = this.tracks.get(this.liveId)?.end ?? 0;
    this.time = Math.max(this.start, Math.min(this.end, this.time));
  },
};
