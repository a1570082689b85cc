// One track's picture: links on canvases, and above them the shapes and the marks of queues, pauses and failures.

const MOST_MARKS = 40; // of each kind
const MOST_QUEUES = 16;
const LEAST_QUEUE = 0.02; // of the deepest, for a queue to be shown
const LEAST_NIC_QUEUE = 0.3; // a sender always has a few frames waiting

const flagWidth = (text) => 7.6 * text.length + 8;

class Picture {
  constructor(stage) {
    this.stage = stage;
    [this.idleLayer, this.busyLayer] = [0, 1].map(() => stage.appendChild(element("canvas")));
    this.svg = d3.select(stage).append("svg").attr("role", "img");
    [this.captions, this.shapes, this.marks] = [0, 1, 2].map(() => this.svg.append("g"));
    this.zoom = d3
      .zoom()
      .scaleExtent([1, 40])
      .clickDistance(4)
      .on("zoom", () => view.changed());
    this.zoom.filter((event) => (event.type === "wheel" ? event.ctrlKey : !event.button)); // the wheel alone scrolls the page
    this.svg
      .call(this.zoom)
      .on("click", (event) => this.#clicked(event))
      .on("mousemove", (event) => this.#pointed(event));
    new ResizeObserver(() => view.changed()).observe(stage);
  }

  zoomBy(factor) {
    this.svg.call(this.zoom.scaleBy, factor);
  }

  draw(track, state, active) {
    const { clientWidth: width, clientHeight: height } = this.stage;
    const transform = d3.zoomTransform(this.svg.node());
    const layoutKey = `${width} ${height} ${transform} ${devicePixelRatio}`;
    const moved = track !== this.track || layoutKey !== this.layoutKey;
    const chosen = this.#chosenPorts(track, state);
    const linksKey = `${[...state.paused.keys()]} ${chosen}`;
    const before = this.state;
    Object.assign(this, { track, state, layoutKey });
    if (moved) {
      const unit = parseFloat(getComputedStyle(document.documentElement).fontSize) / 14;
      this.geometry = new Geometry(track.scene, width, height, transform, unit);
      this.zoom.translateExtent([
        [0, 0],
        [width, height],
      ]);
      this.svg.attr("aria-label", `The fabric ${track.name}`);
    }
    if (moved || state.change !== before.change) drawIdleLinks(this.#pen(this.idleLayer), this.geometry, state);
    if (moved || state.change !== before.change || view.selection !== this.selection) this.#drawShapes();
    if (moved || state.change !== before.change || state.loadFrame !== before.loadFrame || linksKey !== this.linksKey) {
      drawBusyLinks(this.#pen(this.busyLayer), this.geometry, track, state, chosen);
    }
    Object.assign(this, { linksKey, selection: view.selection });
    this.#drawMarks(active);
  }

  #pen(canvas) {
    canvas.width = this.stage.clientWidth * devicePixelRatio; // this also clears it
    canvas.height = this.stage.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  /** A transfer is shown on every fabric that ran its case, by those of its paths that are not down. */
  #chosenPorts(track, { down }) {
    const { id, port, transfer, traces } = view.selection ?? {};
    if (transfer !== undefined && view.tracks.get(id)?.case === track.case) {
      const paths = track.transfers.get(transfer)?.paths ?? [];
      return [...new Set(paths.filter((path) => !path.some((port) => down.has(cableOf(port)))).flat())];
    }
    if (id !== track.id) return [];
    return port !== undefined
      ? [port]
      : (traces?.flatMap((trace) => trace.ports.map((name) => track.portNamed(name))) ?? []);
  }

  #isDead(shape) {
    const { track, state } = this;
    const cabled = track.portsOfShape[shape].filter((port) =>
      ((link) => link.a !== link.b)(track.linkOfCable[cableOf(port)]),
    );
    return state.down.size > 0 && cabled.every((port) => state.down.has(cableOf(port)));
  }

  #drawShapes() {
    const { track, geometry } = this;
    this.captions
      .selectAll("text")
      .data(track.scene.captions)
      .join("text")
      .attr("class", "caption")
      .attr(
        "transform",
        ([, y]) =>
          `translate(${7 * geometry.unit} ${Math.min(this.stage.clientHeight - 20 * geometry.unit, Math.max(20 * geometry.unit, geometry.y(y)))}) rotate(-90)`,
      )
      .text(([text]) => text);
    const chosen = view.selection?.id === track.id ? view.selection.shape : undefined;
    this.deadShapes = d3.range(geometry.shapes.length).filter((shape) => this.#isDead(shape));
    const dead = new Set(this.deadShapes);
    const shapes = this.shapes
      .selectAll("g")
      .data(geometry.shapes.map((shape, index) => ({ ...shape, index })))
      .join((entering) =>
        entering.append("g").call((made) => ["title", "rect", "text"].forEach((kind) => made.append(kind))),
      )
      .attr(
        "class",
        ({ kind, index }) => `shape ${kind} ${dead.has(index) ? "dead" : ""} ${index === chosen ? "chosen" : ""}`,
      )
      .attr("data-name", ({ name }) => name)
      .attr("transform", ({ x, y }) => `translate(${x} ${y})`)
      .on("click", (event, { index }) => {
        event.stopPropagation();
        view.select(this.track, { shape: index });
      });
    shapes.select("title").text(({ name }) => name);
    shapes.select("rect").each(function ({ width, height, kind }) {
      const box = { x: -width / 2, y: -height / 2, width, height, rx: kind === "switch" ? 1 : 4 };
      for (const [name, value] of Object.entries(box)) this.setAttribute(name, value);
    });
    shapes
      .select("text")
      .attr("transform", ({ upright }) => (upright ? "rotate(-90)" : null))
      .text(({ label }) => label);
  }

  /** The place of a port's mark. Links meet at a switch, so a mark keeps further from one than from a GPU. */
  #place(port, further = 0) {
    const link = this.track.linkOfCable[cableOf(port)];
    const share = (this.track.scene.switchless ? 0.42 : this.track.isNic(port ^ 1) ? 0.55 : 0.2) + further;
    return Geometry.along(this.geometry.directed(link, link.ports.includes(port)), share);
  }

  /** Of ports that are drawn as one link, only the first. */
  #firstOfEachLink(ports) {
    const seen = new Set();
    return ports.filter((port) => seen.size < MOST_MARKS && seen.size < seen.add(this.track.bundle(port)[0]).size);
  }

  #marksNow(active) {
    const { track, state, geometry } = this;
    const isDeep = (port) => state.queues[port] > track.deepest * (track.isNic(port) ? LEAST_NIC_QUEUE : LEAST_QUEUE);
    const queued = d3.sort(state.queuedPorts.filter(isDeep), (port) => -state.queues[port]);
    const deepest = queued.find((port) => !track.isNic(port));
    const roots = this.#firstOfEachLink(
      track
        .roots()
        .filter(({ port, major }) => major && state.roots.has(port))
        .map(({ port }) => port),
    ).slice(0, 5);
    const dead = new Set(this.deadShapes);
    const firstPorts = (cables) =>
      this.#firstOfEachLink(
        [...cables].map((cable) => track.linkOfCable[cable].ports.find((port) => cableOf(port) === cable)),
      );
    const cut = [...state.down].filter((cable) =>
      ((link) => !dead.has(link.a) && !dead.has(link.b) && link.a !== link.b)(track.linkOfCable[cable]),
    );
    const at =
      (kind, further, more = () => {}) =>
      (port) => ({ kind, port, place: this.#place(port, further), ...more(port) });
    const beside = (shape) => {
      const { x, y, height } = geometry.shapes[shape];
      return [x, y + (height / 2 + 9 * geometry.unit) * (y < this.stage.clientHeight / 4 ? 1 : -1)];
    };
    const senderOf = ({ paths: [[port]] }) =>
      ((link) => (link.ports.includes(port) ? link.a : link.b))(track.linkOfCable[cableOf(port)]);
    return [
      ...this.#firstOfEachLink(queued)
        .slice(0, MOST_QUEUES)
        .reverse()
        .map(
          at("tank", 0, (port) => ({
            level: state.queues[port] / track.deepest,
            text: port === deepest ? formatSize(state.queues[port]) : "",
          })),
        ),
      ...this.#firstOfEachLink(d3.sort(state.paused.keys(), (port) => -state.paused.get(port))).map(at("pause", 0.2)),
      ...firstPorts(cut).map(at("cross", 0.15)),
      ...firstPorts(state.slow)
        .slice(0, 8)
        .map(at("flag slow", 0.15, () => ({ text: "SLOW" }))),
      ...this.deadShapes
        .filter((shape) => geometry.shapes[shape].kind === "switch" || track.scene.switchless)
        .slice(0, MOST_MARKS)
        .map((shape) => ({ kind: "flag down", shape, place: beside(shape), text: "✕ DOWN" })),
      ...active
        .filter((transfer) => transfer.victim)
        .slice(0, 3)
        .map((transfer) => ({
          kind: "flag victim",
          transfer: transfer.id,
          place: beside(senderOf(transfer)),
          text: `VICTIM ${transfer.src}`,
        })),
      ...roots.map(at("flag root", 0, () => ({ text: "ROOT", raised: true }))),
    ];
  }

  #drawMarks(active) {
    const { unit } = this.geometry;
    const width = this.stage.clientWidth;
    const marks = this.marks
      .selectAll("g")
      .data(this.#marksNow(active), ({ kind, port, shape, transfer }) => `${kind} ${port} ${shape} ${transfer}`)
      .join((entering) =>
        entering.append("g").each(function (mark) {
          Picture.#build(d3.select(this), mark);
        }),
      )
      .order()
      .attr("transform", ({ kind, place: [x, y], raised, text = "" }) => {
        const half = (flagWidth(text) / 2 + 1) * unit;
        const inside = kind.startsWith("flag") && x > 0 && x < width ? Math.max(half, Math.min(width - half, x)) : x;
        return `translate(${inside} ${raised ? y - 21 * unit : y}) scale(${unit})`;
      })
      .on("click", (event, { port, shape, transfer }) => {
        event.stopPropagation();
        view.select(this.track, { port, shape, transfer });
      });
    marks.select("title").text(({ port, text }) => (port === undefined ? text : this.track.linkName(port)));
    marks
      .select(".level")
      .attr("y", ({ level }) => 11 - 22 * level)
      .attr("height", ({ level }) => 22 * level);
    marks
      .select(".amount")
      .text(({ text }) => text)
      .attr("x", ({ place: [x] }) => (x > width - 70 * unit ? -8 : 8))
      .style("text-anchor", ({ place: [x] }) => (x > width - 70 * unit ? "end" : "start"));
  }

  static #build(mark, { kind, text }) {
    const box = (width, height) =>
      mark
        .append("rect")
        .attr("x", -width / 2)
        .attr("y", -height / 2)
        .attr("width", width)
        .attr("height", height);
    mark.attr("class", `mark ${kind}`).append("title");
    if (kind === "tank") {
      box(10, 22);
      box(10, 22).attr("class", "level");
      mark.append("text").attr("class", "amount").style("font-size", "12px");
    } else if (kind === "pause") {
      mark.append("circle").attr("r", 7);
      mark.append("path").attr("d", "M-2-3.5v7M2-3.5v7");
    } else if (kind === "cross") {
      mark.append("path").attr("d", "M-5-5l10 10m0-10l-10 10");
    } else {
      box(flagWidth(text), 15).attr("rx", 3);
      mark.append("text").style("font-size", "10.5px").text(text);
    }
  }

  /** The port that a pointer means: of those close to it, the one on which most is happening. */
  #portAt(event) {
    const { loads, queues, paused } = this.state;
    const interest = (port) => loads[port] / 100 + paused.has(port) + queues[port] / (this.track.deepest || 1);
    const candidates = this.geometry.near(...d3.pointer(event, this.stage)).map(({ link, distance }) => {
      const port = d3.greatest([...link.ports.map((one) => one ^ 1), ...link.ports], interest);
      return { port, score: 3 * Math.min(1, interest(port)) - distance };
    });
    return d3.greatest(candidates, ({ score }) => score)?.port;
  }

  #clicked(event) {
    const port = this.#portAt(event);
    view.select(this.track, port === undefined ? null : { port });
  }

  #pointed(event) {
    if (!this.geometry || this.geometry.links.size > MOST_LINKS_IN_DETAIL) return;
    const port = this.#portAt(event);
    this.svg.classed("pointing", port !== undefined);
    this.stage.title = port === undefined ? "" : `${this.track.linkName(port)}: ${this.state.loads[port]}% busy`;
  }
}
