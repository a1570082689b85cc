// Takes in the messages, and draws the two panels.

class Panel {
  constructor(side) {
    const onchange = (event) => {
      view.shown[side] = event.target.value || null;
      view.following &&= view.shown.includes(view.liveId);
      if (!view.shown.includes(view.selection?.id)) view.selection = null;
      view.changed();
    };
    const zoom = (text, title, factor) =>
      element("button", { title, ariaLabel: title, onclick: () => this.picture.zoomBy(factor) }, text);
    this.side = side;
    this.chooser = element("select", { ariaLabel: side ? "The second fabric" : "The first fabric", onchange });
    [this.verdict, this.about] = [element("span"), element("span", { className: "quiet" })];
    this.now = element("div", { className: "now quiet" });
    const stage = element("div", { className: "stage" });
    const top = element(
      "div",
      { className: "heading" },
      this.chooser,
      this.verdict,
      this.about,
      zoom("−", "Zoom out", 0.5),
      zoom("+", "Zoom in", 2),
    );
    this.root = byId("panels").appendChild(element("div", { className: "panel" }, top, stage, this.now));
    this.picture = new Picture(stage);
  }

  layOut(track) {
    this.root.hidden = view.tracks.size <= this.side;
    this.root.classList.toggle("empty", !track);
    refill(this.chooser, [...view.tracks.keys()].join(), () => [
      [...view.tracks.values()].map(({ id, name }) => element("option", { value: id }, name)),
      this.side > 0 && element("option", { value: "" }, "(none)"),
    ]);
    if (this.chooser.value !== (track?.id ?? "")) this.chooser.value = track?.id ?? "";
  }

  draw(track, state) {
    const verdict = track.verdict === "unchecked" ? "" : (track.verdict ?? "");
    setText(this.verdict, verdict);
    this.verdict.className = track.live || verdict.startsWith("faithful") ? "verdict" : "verdict bad";
    setText(this.about, (this.about.title = track.about ?? ""));
    const active = track.activeAt(view.time);
    const facts = [
      view.time > track.end && !track.failure
        ? `Ended at ${formatTime(track.end)}`
        : `${counted(active.length, track.listsAll ? "transfer" : "listed transfer")} under way`,
      state.paused.size && `${counted(state.paused.size, "port")} paused`,
      state.down.size && `${counted(state.down.size, "cable")} down`,
      track.deepest && `a full tank is ${formatSize(view.fullTank)}`,
      track.scene.switchless && "r5 is the router inside g5",
      track.scene.grouped && "grouped by switch: a link shows its cables' mean load",
    ];
    setText(this.now, (this.now.title = facts.filter(Boolean).join(" · ")));
    this.picture.draw(track, state, active);
  }
}

const HANDLERS = {
  run(run) {
    view.run = run;
    document.title = `${run.title} · zcube-testbed`;
    setText(byId("title"), run.title);
    setText(byId("about"), (byId("about").title = run.about));
    byId("warnings").replaceChildren(...run.warnings.map((text) => element("p", { className: "warning" }, text)));
    [byId("controls").hidden, byId("happened").hidden] = [!run.controls, run.controls];
  },

  track(message) {
    const track = new Track(message);
    view.tracks.set(track.id, track);
    if (!track.live) return;
    if (view.run.controls) suggestParts(track.scene);
    if (view.following || !view.liveId) {
      const earlier = [...view.tracks.values()].findLast((other) => other !== track && other.case === track.case);
      Object.assign(view, { shown: earlier ? [earlier.id, track.id] : [track.id, null], following: true });
    }
    view.liveId = track.id;
  },

  update: (message) => view.tracks.get(message.id)?.update(message),

  state({ state, text }) {
    view.state = state;
    Object.assign(byId("state"), { className: state, textContent: text });
    if (state === "running") return;
    for (const control of document.querySelectorAll("form button, form input, .acts")) control.disabled = true;
    if (state !== "failed" && !view.run.controls && (view.following || !view.shown[0])) {
      Object.assign(view, { shown: firstPair(), time: 0, following: false }).play(
        !matchMedia("(prefers-reduced-motion)").matches,
      );
    }
    view.advance();
    view.following = false;
  },
};

/** Two fabrics of the first case, and those with pauses before others. */
function firstPair() {
  const tracks = [...view.tracks.values()];
  const [first, second] = d3.sort(
    tracks.filter((track) => track.case === tracks[0].case),
    (track) => (track.pauses.size ? 0 : 1),
  );
  const pair = tracks.filter((track) => track === first || track === second);
  return [pair[0]?.id ?? null, pair[1]?.id ?? null];
}

const panels = [new Panel(0), new Panel(1)];

view.draw = () => {
  const tracks = view.shown.map((id) => view.tracks.get(id));
  const states = new Map(view.shownTracks.map((track) => [track, track.stateAt(view.time)]));
  panels.forEach((panel, side) => panel.layOut(tracks[side]));
  panels.forEach((panel, side) => tracks[side] && panel.draw(tracks[side], states.get(tracks[side])));
  drawTransport();
  drawLists();
  drawDetails(states);
};

setUpTransport(panels);
setUpControls();
byId("filter").oninput = () => view.changed();
byId("save").onclick = saveCopy;
byId("enlarge").onclick = (event) => (event.target.ariaPressed = document.body.classList.toggle("enlarged"));
addEventListener("pointerup", () => setTimeout(() => view.changed()));
receive((messages) => {
  for (const message of messages) HANDLERS[message.type](message);
  if (messages.length) view.changed();
}).catch((error) => HANDLERS.state({ state: "failed", text: `This page cannot be shown: ${error.message}` }));
