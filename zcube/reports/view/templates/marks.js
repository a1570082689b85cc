// The marks on a picture: tanks for queues, pause signs, crosses on cut cables, and flags with a word.

const MOST_MARKS = 40; // of each kind
const MOST_QUEUES = 16;
const LEAST_QUEUE = 0.02; // of the deepest, for a queue to be shown
const LEAST_NIC_QUEUE = 0.3; // a sender always has a few frames waiting

const flagWidth = (text) => 7.6 * text.length + 8;

/** The marks of one moment. Each has a `kind` and a `place`, and the `port`, `shape` or `transfer` that it is about. */
function marksAt(track, state, geometry, deadShapes, active) {
  const firstOfEachLink = (ports) =>
    d3
      .groups(ports, (port) => track.bundle(port)[0])
      .map(([, [first]]) => first)
      .slice(0, MOST_MARKS);
  // Links meet at a switch, so a mark keeps further from one than from a GPU.
  const onLink = (kind, port, further, more) => {
    const link = track.linkOf(port);
    const share = (track.scene.switchless ? 0.42 : track.isNic(port ^ 1) ? 0.55 : 0.2) + further;
    return { kind, port, place: Geometry.along(geometry.directed(link, link.ports.includes(port)), share), ...more };
  };
  const beside = (shape) => {
    const { x, y, height } = geometry.shapes[shape];
    return [x, y + (height / 2 + 9 * geometry.unit) * (y < geometry.y(0.25) ? 1 : -1)];
  };

  const isDeep = (port) => state.queues[port] > track.deepest * (track.isNic(port) ? LEAST_NIC_QUEUE : LEAST_QUEUE);
  const queued = d3.sort(state.queuedPorts.filter(isDeep), (port) => -state.queues[port]);
  const labelled = queued.find((port) => !track.isNic(port));
  const tank = (port) =>
    onLink("tank", port, 0, {
      level: Math.max(0.06, state.queues[port] / view.fullTank),
      text: port === labelled ? formatSize(state.queues[port]) : "",
    });

  const paused = d3.sort(state.paused.keys(), (port) => -state.paused.get(port));
  const roots = track.roots().filter(({ port, major }) => major && state.roots.has(port));
  const victims = active.filter((transfer) => transfer.victim).slice(0, 3);
  const victimFlag = ({ id, src, paths }) => ({
    kind: "flag victim",
    transfer: id,
    place: beside(track.shapeOf(paths[0][0])),
    text: `VICTIM ${src}`,
  });

  const victimRing = ({ id, paths }) => {
    const { x, y, width, height } = geometry.shapes[track.shapeOf(paths[0][0])];
    return {
      kind: "ring",
      transfer: id,
      place: [x, y],
      text: "",
      size: [width / geometry.unit, height / geometry.unit],
    };
  };

  const onePortEach = (cables) =>
    firstOfEachLink([...cables].map((cable) => track.linkOf(2 * cable).ports.find((port) => cableOf(port) === cable)));
  const cut = [...state.down].filter((cable) =>
    [2 * cable, 2 * cable + 1].every((port) => !deadShapes.has(track.shapeOf(port))),
  );
  const deadSwitches = [...deadShapes].filter(
    (shape) => geometry.shapes[shape].kind === "switch" || track.scene.switchless,
  );

  return [
    ...firstOfEachLink(queued).slice(0, MOST_QUEUES).reverse().map(tank), // the deepest is drawn on top
    ...firstOfEachLink(paused).map((port) => onLink("pause", port, 0.2)),
    ...onePortEach(cut).map((port) => onLink("cross", port, 0.15)),
    ...onePortEach(state.slow)
      .slice(0, 8)
      .map((port) => onLink("flag slow", port, 0.15, { text: "SLOW" })),
    ...deadSwitches
      .slice(0, MOST_MARKS)
      .map((shape) => ({ kind: "flag down", shape, place: beside(shape), text: "✕ DOWN" })),
    ...victims.map(victimRing),
    ...victims.map(victimFlag),
    ...firstOfEachLink(roots.map(({ port }) => port))
      .slice(0, 5)
      .map((port) => onLink("flag root", port, 0, { text: "ROOT", raised: true })),
  ];
}

/** `layer` is an SVG group, in a picture of this `width`. */
function drawMarks(layer, track, marks, unit, width) {
  const transform = ({ kind, place: [x, y], raised, text = "" }) => {
    const half = (flagWidth(text) / 2 + 1) * unit;
    const inside = kind.startsWith("flag") && x > 0 && x < width ? Math.max(half, Math.min(width - half, x)) : x;
    return `translate(${inside} ${raised ? y - 21 * unit : y}) scale(${unit})`;
  };
  const atRightEdge = ({ place: [x] }) => x > width - 70 * unit;
  const drawn = layer
    .selectAll("g")
    .data(
      marks,
      ({ kind, port, shape, transfer, text, size }) =>
        `${kind} ${port} ${shape} ${transfer} ${kind === "tank" ? "" : text} ${size}`,
    )
    .join((entering) => entering.append("g").each((mark, place, groups) => buildMark(d3.select(groups[place]), mark)))
    .order()
    .attr("transform", transform)
    .on("click", (event, { port, shape, transfer }) => {
      event.stopPropagation();
      view.select(track, { port, shape, transfer });
    });
  drawn.select("title").text(({ port, text }) => (port === undefined ? text : track.linkName(port)));
  drawn
    .select(".level")
    .attr("y", ({ level }) => 11 - 22 * level)
    .attr("height", ({ level }) => 22 * level);
  drawn
    .select(".amount")
    .text(({ text }) => text)
    .attr("x", (mark) => (atRightEdge(mark) ? -8 : 8))
    .style("text-anchor", (mark) => (atRightEdge(mark) ? "end" : "start"));
}

function buildMark(group, { kind, text, size }) {
  const box = (width, height) =>
    group
      .append("rect")
      .attr("x", -width / 2)
      .attr("y", -height / 2)
      .attr("width", width)
      .attr("height", height);
  group.attr("class", `mark ${kind}`).append("title");
  if (kind === "tank") {
    box(10, 22);
    box(10, 22).attr("class", "level");
    group.append("text").attr("class", "amount").style("font-size", "12px");
  } else if (kind === "pause") {
    group.append("circle").attr("r", 7);
    group.append("path").attr("d", "M-2-3.5v7M2-3.5v7");
  } else if (kind === "ring") {
    box(...size).attr("rx", 4);
  } else if (kind === "cross") {
    group.append("path").attr("d", "M-5-5l10 10m0-10l-10 10");
  } else {
    box(flagWidth(text), 15).attr("rx", 3);
    group.append("text").style("font-size", "10.5px").text(text);
  }
}
