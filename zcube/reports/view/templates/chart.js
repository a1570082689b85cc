// A port over time: its queue, with its load and its pauses below. A click moves the clock.

class PortChart {
  constructor() {
    this.svg = d3
      .create("svg")
      .attr("class", "chart")
      .attr("role", "img")
      .attr("aria-label", "The port's queue, load and pauses over time");
    this.svg.on("click", (event) => view.seek(this.x.invert(d3.pointer(event)[0])));
  }

  draw(track, port, width) {
    const key = `${track.end} ${view.end} ${width}`;
    if (key !== this.key) this.#plot(track, port, width);
    this.key = key;
    this.svg.select(".cursor").attr("x1", this.x(view.time)).attr("x2", this.x(view.time));
  }

  #plot(track, port, width) {
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const x = (this.x = d3.scaleLinear([view.start, view.end], [4.2 * rem, width - 1.4 * rem]));
    const svg = this.svg.text("");
    let top = 0.5 * rem;
    const strip = (height, most, label, points, curve, fill) => {
      const y = d3.scaleLinear([0, most], [top + height, top]);
      svg
        .append("rect")
        .attr("x", x.range()[0])
        .attr("width", x.range()[1] - x.range()[0])
        .attr("y", top)
        .attr("height", height)
        .attr("fill", "#f1f3f6");
      svg
        .append("path")
        .attr("fill", fill)
        .attr(
          "d",
          d3
            .area(
              ([time]) => x(time),
              y(0),
              ([, value]) => y(value),
            )
            .curve(curve)(points),
        );
      label.forEach((text, line) =>
        svg
          .append("text")
          .attr("y", top + (0.7 + line) * rem)
          .text(text),
      );
      top += height + 0.25 * rem;
    };
    if (track.queues.frames.length) {
      const { gap } = track.queues;
      const samples = track.queues.history(port);
      const most = d3.max(samples, ([, bytes]) => bytes);
      const points = samples.flatMap((sample, place) =>
        samples[place + 1]?.[0] > sample[0] + 4 * gap ? [sample, [sample[0] + gap, 0]] : [sample],
      );
      strip(3 * rem, most || 1, ["queue, to", formatSize(most)], points, d3.curveStepAfter, "#ffb000");
    }
    const loads = track.loads.history(port);
    strip(
      (track.queues.frames.length ? 1.1 : 3) * rem,
      100,
      ["load"],
      [[view.start, 0], ...loads],
      d3.curveStepBefore,
      "#2f6fae",
    );
    if (track.pauses.has(port) || track.pausedSince.has(port)) {
      const edges = d3.range(201).map((step) => view.start + (step * (view.end - view.start)) / 200);
      const shares = d3.pairs(edges, (from, to) => [
        to,
        d3.sum(track.pausesDuring(port, from, to), ([, overlap]) => overlap) / (to - from),
      ]);
      strip(1.1 * rem, 1, ["paused"], [[view.start, 0], ...shares], d3.curveStepBefore, COLOURS.paused);
    }
    svg
      .append("g")
      .attr("transform", `translate(0 ${top})`)
      .call(d3.axisBottom(x).ticks(5).tickSize(3).tickFormat(formatTime));
    svg.append("line").attr("class", "cursor").attr("y1", 0).attr("y2", top);
    svg.attr("height", top + 1.3 * rem);
  }
}
