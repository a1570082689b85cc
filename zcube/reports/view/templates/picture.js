// One track's picture: links on canvases, and above them the shapes and the marks of queues, pauses and failures.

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
    drawMarks(
      this.marks,
      track,
      marksAt(track, state, this.geometry, this.deadShapes, active),
      this.geometry.unit,
      width,
    );
  }

  #pen(canvas) {
    canvas.width = this.stage.clientWidth * devicePixelRatio; // this also clears it
    canvas.height = this.stage.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  /** A transfer is shown on every fabric that carried it, by those of its paths that are not down. */
  #chosenPorts(track, { down }) {
    const { id, port, transfer, traces } = view.selection ?? {};
    if (transfer !== undefined) {
      const paths = track.sameTransfer(view.tracks.get(id), transfer)?.paths ?? [];
      return [...new Set(paths.filter((path) => !path.some((port) => down.has(cableOf(port)))).flat())];
    }
    if (id !== track.id) return [];
    return port !== undefined
      ? [port]
      : (traces?.flatMap((trace) => trace.ports.map((name) => track.portNamed(name))) ?? []);
  }

  #drawShapes() {
    const { track, geometry } = this;
    const inside = (y) => Math.max(20 * geometry.unit, Math.min(this.stage.clientHeight - 20 * geometry.unit, y));
    this.captions
      .selectAll("text")
      .data(track.scene.captions)
      .join("text")
      .attr("class", "caption")
      .attr("transform", ([, y]) => `translate(${7 * geometry.unit} ${inside(geometry.y(y))}) rotate(-90)`)
      .text(([text]) => text);
    const chosen = view.selection?.id === track.id ? view.selection.shape : undefined;
    const dead = (this.deadShapes = track.deadShapes(this.state.down));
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
      .style("font-size", ({ upright, width }) => (upright && width < 13 * geometry.unit ? `${0.85 * width}px` : null))
      .text(({ label }) => label);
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
