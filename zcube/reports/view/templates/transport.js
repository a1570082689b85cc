// The bar that plays, pauses, scrubs and jumps.

const SPEEDS = [0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8];

/** For each kind of moment, those of a track. The button goes to each in turn. */
const MOMENTS = {
  queue: {
    label: "Worst queue",
    symbol: "▲",
    of: (track) =>
      track.worstQueue ? [track.worstQueue] : track.queues.frames.length ? [] : track.hotLinks.slice(0, 1),
    order: (moment) => -(moment.bytes ?? moment.offered),
  },
  pause: {
    label: "First pause",
    symbol: "❚❚",
    of: (track) => {
      const first = d3.least(
        [...track.pauses.values()].map(([pause]) => pause),
        (pause) => pause.start,
      );
      return first ? [{ port: first.port, time: Math.min(first.end, first.start + track.glimpse / 2) }] : [];
    },
    order: (moment) => moment.time,
  },
  failure: {
    label: "Failure",
    symbol: "✕",
    of: (track) =>
      track.changes.filter(({ what }) => / down\b| slowed |restarted/.test(what)).map(({ time }) => ({ time })),
    order: (moment) => moment.time,
  },
};

function momentsOf(kind) {
  const moments = view.shownTracks.flatMap((track) => kind.of(track).map((moment) => ({ ...moment, track })));
  return d3.sort(
    d3.groups(moments, ({ time }) => time).map(([, [first]]) => first),
    kind.order,
  );
}

function jumpTo({ time, track, port }) {
  view.seek(time);
  if (port !== undefined) view.select(track, { port });
}

function setUpTransport(panels) {
  byId("play").onclick = () => view.play(!view.playing && !view.following);
  byId("scrub").oninput = (event) => view.seek(view.start + (event.target.value / 1000) * (view.end - view.start));
  byId("follow").onclick = () => {
    if (!view.shown.includes(view.liveId)) view.shown[1] = view.liveId;
    Object.assign(view, { following: !view.following, playing: false }).changed();
  };
  byId("speed").append(...SPEEDS.map((speed) => element("option", { value: speed, selected: speed === 1 })));
  byId("speed").onchange = (event) => Object.assign(view, { speed: Number(event.target.value) }).changed();
  for (const kind of Object.values(MOMENTS)) {
    const onclick = () => {
      const moments = momentsOf(kind);
      jumpTo(moments[(moments.findIndex(({ time }) => time === view.time) + 1) % moments.length]);
    };
    kind.button = byId("jumps").appendChild(element("button", { onclick }));
  }
  // Space is always play and pause, whichever button was last clicked. Enter presses a button.
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not(#scrub)")) return;
    const step = (steps) => view.seek(view.time + (steps * (view.end - view.start)) / 200);
    const zoom = (factor) => panels.forEach(({ picture }) => picture.zoomBy(factor));
    const action = {
      arrowleft: () => step(-1),
      arrowright: () => step(1),
      " ": () => byId("play").click(),
      f: () => byId("enlarge").click(),
      "+": () => zoom(2),
      "-": () => zoom(0.5),
      escape: () => view.select(null, null),
    }[event.key.toLowerCase()];
    action?.();
    if (action) event.preventDefault();
  });
  addEventListener("keyup", (event) => event.key === " " && event.target.matches("button") && event.preventDefault());
}

function drawTransport() {
  const { start, end, time } = view;
  const [unit, factor] = timeUnit(end);
  const digits = end / factor >= 100 ? 1 : end / factor >= 10 ? 2 : 3;
  setText(byId("play"), view.playing || view.following ? "Pause" : "Play");
  setText(byId("time"), `${(time / factor).toFixed(digits)} of ${(end / factor).toFixed(digits)} ${unit}`);
  byId("scrub").value = end > start ? (1000 * (time - start)) / (end - start) : 0;
  byId("scrub").ariaValueText = formatTime(time);
  byId("play").disabled = byId("scrub").disabled = !end;
  Object.assign(byId("follow"), { hidden: view.state !== "running", ariaPressed: view.following });
  for (const option of byId("speed").options) setText(option, `${option.value}× speed`);
  byId("speed").title = `${formatTime(view.pace)} of the fabric's time in each second`;
  const hasQueues = view.shownTracks.some((track) => track.queues.frames.length || track.live);
  refill(byId("marks"), `${shownKey()} ${end}`, () =>
    Object.values(MOMENTS).map((kind) => {
      const moments = momentsOf(kind).filter((moment) => moment.time >= start);
      const label = kind === MOMENTS.queue && !hasQueues ? "Worst overload" : kind.label;
      setText(kind.button, `${kind.symbol} ${label}`);
      kind.button.disabled = !moments.length;
      return moments
        .slice(0, 50)
        .map((moment) =>
          element(
            "span",
            {
              title: label,
              style: `left: ${(100 * (moment.time - start)) / (end - start)}%`,
              onclick: () => jumpTo(moment),
            },
            kind.symbol,
          ),
        );
    }),
  );
}
