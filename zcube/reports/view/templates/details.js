// The details of what has been clicked. Each kind returns its elements, and a function that keeps them up to date.

const MOST_LISTED = 12;

function drawDetails(states) {
  const { selection } = view;
  const track = view.tracks.get(selection?.id);
  const section = byId("details");
  if (selection !== section.selection || track !== section.track) {
    const builders = { port: portDetails, transfer: transferDetails, traces: traceDetails, shape: shapeDetails };
    const build = track ? builders[Object.keys(builders).find((kind) => selection[kind] !== undefined)] : noDetails;
    const [parts, update] = build(track, selection);
    section.replaceChildren(element("div", {}, parts));
    Object.assign(section, { selection, track, update, scrollTop: 0 });
  }
  section.update?.(track && (states.get(track) ?? track.stateAt(view.time)));
}

const detailsTitle = (track, ...title) =>
  element("h2", {}, element("span", {}, title), element("span", { className: "quiet" }, track.name));
const someOf = (items, show) => [
  joined(items.slice(0, MOST_LISTED).map(show)),
  items.length > MOST_LISTED && ` and ${items.length - MOST_LISTED} more`,
];

function noDetails() {
  return [
    [
      element("h2", {}, "Details"),
      quiet(
        "Click a link for its port's queue and who is in it, a transfer for its paths and what held it up, or a switch or a GPU for its ports.",
      ),
      quiet("Space plays and pauses, the arrow keys step, and + and − zoom."),
    ],
  ];
}

function portDetails(track, { port }) {
  const [now, role, users, chart] = [paragraph(), paragraph(), paragraph(), new PortChart()];
  const bundle = track.bundle(port).filter((other) => other !== port);
  const parts = [
    detailsTitle(track, `Port ${track.linkName(port)}`),
    now,
    role,
    chart.svg.node(),
    users,
    track.peaks[port] > 0 &&
      paragraph(`The chart shows samples. The queue's peak was ${formatSize(track.peaks[port])}.`),
    paragraph("The other way: ", portLink(track, port ^ 1)),
    bundle.length > 0 &&
      paragraph(
        "Drawn as one link with: ",
        someOf(bundle, (other) => portLink(track, other)),
      ),
    faultButtons(track.portName(port)),
  ];
  const update = (state) => {
    const share = state.paused.get(port);
    const facts = [
      `${state.loads[port]}% of ${formatRate(track.scene.portRates[port])}`,
      track.queues.frames.length && `${formatSize(state.queues[port])} queued`,
      share && `paused ${Math.min(100, Math.ceil(100 * share))}% of the time`,
      state.slow.has(cableOf(port)) && "slowed",
    ];
    setText(
      now,
      `At ${formatTime(view.time)}: ${state.down.has(cableOf(port)) ? "down" : facts.filter(Boolean).join(", ")}.`,
    );
    refill(role, track.revision, () => pauseRole(track, port));
    chart.draw(track, port, now.clientWidth);
    const crossing = track.activeAt(view.time).filter((transfer) => track.crosses(transfer, port, state.down));
    refill(users, crossing.map(({ id }) => id).join(), () =>
      crossing.length
        ? [element("b", {}, "Who is in it: "), someOf(crossing, (transfer) => transferLink(track, transfer))]
        : "No listed transfer crosses it now.",
    );
  };
  return [parts, update];
}

function pauseRole(track, port) {
  const asRoot = track.roots().find((root) => root.port === port);
  const pauses = track.pauses.get(port) ?? [];
  const commonest = (key) => d3.mode(pauses.slice(-200), key) ?? null;
  const [cause, root] = [commonest((pause) => pause.cause), commonest((pause) => track.rootOf(pause))];
  return [
    asRoot && [
      tag("root"),
      ` Its queue set off ${counted(asRoot.count, "pause")}, which stopped ${counted(asRoot.stopped.size, "port")}. `,
    ],
    pauses.length > 0 && [
      `PFC paused it ${counted(
        d3.sum(pauses, (pause) => pause.count),
        "time",
      )}`,
      cause !== null && [", mostly waiting for ", portLink(track, cause)],
      root !== null && (root === cause ? ", the root" : ["; the root is ", portLink(track, root)]),
      ".",
    ],
    track.deadlock.includes(port) && " It is part of the deadlock.",
  ];
}

function outcomeText(transfer) {
  if (transfer.took !== null) return formatTime(transfer.took);
  return transfer.cutOff ? "cut off" : transfer.running ? "on its way" : "unfinished";
}

function transferDetails(track, { transfer: id }) {
  const body = element("div");
  const describe = (transfer) => {
    const elsewhere = view.shownTracks.filter((other) => other !== track && other.sameTransfer(track, id));
    const bounds = [
      transfer.alone && `${formatTime(transfer.alone)} alone`,
      transfer.ideal && `${formatTime(transfer.ideal)} on a non-blocking fabric`,
    ].filter(Boolean);
    return [
      detailsTitle(track, `Transfer ${transferName(transfer)} `, Boolean(transfer.victim) && tag("victim")),
      paragraph(
        `${formatSize(transfer.bytes)} from ${formatTime(transfer.start)}: `,
        element("b", {}, outcomeText(transfer)),
        bounds.length > 0 && ` (${bounds.join("; ")})`,
        ".",
        elsewhere.map((other) => [
          " On ",
          linkButton(other.name, () => view.select(other, { transfer: id })),
          other.transfers.get(id).dst !== transfer.dst && `, to ${other.transfers.get(id).dst}`,
          `: ${outcomeText(other.transfers.get(id))}.`,
        ]),
      ),
      heading("What held it up"),
      bullets(causesOfDelay(track, transfer)),
      heading(`${counted(transfer.paths.length, "path")}, green in the picture`),
      bullets(transfer.paths.slice(0, MOST_LISTED).map((path) => track.pathName(path))),
    ];
  };
  const update = () =>
    track.transfers.has(id) && refill(body, `${track.revision} ${view.shown}`, () => describe(track.transfers.get(id)));
  return [[body], update];
}

function shapeDetails(track, { shape }) {
  const { name, kind } = track.scene.shapes[shape];
  const { portNodes, portNumbers, ownNames } = track.scene;
  const ports = d3.sort(
    track.portsOfShape[shape],
    (port) => portNodes[port],
    (port) => portNumbers[port],
  );
  const ownName = kind !== "group" && ownNames[portNodes[ports[0]]];
  const cells = ports.map(() => [element("span"), element("span"), element("span")]);
  const users = paragraph();
  const parts = [
    detailsTitle(
      track,
      kind === "group" ? `${name} on ${track.nodeName(ports[0] ^ 1)}` : name,
      ownName && ownName !== name && ` (${ownName})`,
    ),
    kind !== "group" && faultButtons(name),
    (kind === "switch" || track.scene.switchless) && rulesOf(track.nodeName(ports.at(-1))),
    kind === "gpu" && users,
    table(
      ["Port", "Load", "Queue", ""],
      ports.map((port, row) => [portLink(track, port), ...cells[row]]),
    ),
  ];
  const update = (state) => {
    ports.forEach((port, row) => {
      const conditions = {
        down: state.down.has(cableOf(port)),
        paused: state.paused.has(port),
        root: state.roots.has(port),
      };
      const condition = Object.keys(conditions).find((name) => conditions[name]) ?? "";
      [`${state.loads[port]}%`, track.queues.frames.length ? formatSize(state.queues[port]) : "–", condition].forEach(
        (text, column) => setText(cells[row][column], text),
      );
    });
    const own = track.activeAt(view.time).filter(({ src, dst }) => src === name || dst === name);
    refill(users, own.map(({ id }) => id).join(), () =>
      own.length ? ["Now: ", someOf(own, (transfer) => transferLink(track, transfer))] : "It has no transfer now.",
    );
  };
  return [parts, update];
}

function traceDetails(track, { traces }) {
  const line = ({ path, looped, delivered, as_planned: asPlanned, planned, copied }) =>
    path.slice(0, looped ? 8 : undefined).join(" → ") +
    (looped ? " → … a loop" : delivered ? "" : " → lost") +
    (asPlanned ? "" : `; planned: ${planned.join(" → ")}`) +
    (copied ? "; copies went elsewhere too" : "");
  const found = traces.length
    ? [paragraph("One real packet was sent over each path. It was seen on the green links."), bullets(traces.map(line))]
    : paragraph("They have no path over the fabric.");
  return [[detailsTitle(track, "Trace"), found]];
}
