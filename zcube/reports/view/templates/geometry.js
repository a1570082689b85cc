// Where a scene's shapes and links are, in pixels. Zooming moves them apart; text and lines keep their size.

class Geometry {
  /** `unit` is 1 on a laptop, and more on a large screen. */
  constructor(scene, width, height, zoom, unit) {
    const inRows = !scene.switchless;
    const left = (inRows ? 16 : 8) * unit;
    const span = width - left - 6 * unit;
    const sized = scene.shapes.map((shape) => ({
      ...shape,
      ...Geometry.#size(shape, shape.room * span * zoom.k, unit, inRows),
    }));
    // The boxes of a row are alike, so all have upright labels if one needs it.
    const upright = new Set(sized.filter((shape) => shape.upright).map((shape) => shape.y));
    const tallest = d3.rollup(
      sized,
      (row) => d3.max(row, (shape) => shape.height),
      (shape) => shape.y,
    );
    const top = tallest.get(d3.min(sized, (shape) => shape.y)) / 2 + 4 * unit;
    const bottom = tallest.get(d3.max(sized, (shape) => shape.y)) / 2 + 4 * unit;
    const arches = inRows && scene.links.some((link) => link.curved && !scene.shapes[link.a].y) ? 0.28 * height : 0;
    this.y = (share) => {
      const y = top + arches + share * (height - top - bottom - arches);
      return inRows ? y : zoom.applyY(y);
    };
    this.shapes = sized.map((shape) => ({
      ...shape,
      upright: upright.has(shape.y),
      width: upright.has(shape.y) ? Math.min(shape.width, 22 * unit) : shape.width,
      height: tallest.get(shape.y),
      x: zoom.applyX(left + shape.x * span),
      y: this.y(shape.y),
    }));
    this.unit = unit;
    this.links = new Map(
      scene.links.map((link) => [link, this.#course(link, inRows, span * zoom.k, arches || 0.2 * height)]),
    );
  }

  static #size({ kind, name }, room, unit, inRows) {
    const width = Math.max(2, Math.min((kind === "gpu" ? 36 : 66) * unit, 0.88 * room));
    const textWidth = (text) => (text.length * 6.3 + 3) * unit;
    const label = kind === "group" && textWidth(name) > width ? name.split(" ")[0] : name;
    if (textWidth(label) <= width) return { width, height: 19 * unit, label };
    if (inRows && width >= 10 * unit) return { width, height: textWidth(label) + 4 * unit, label, upright: true };
    return { width, height: inRows ? 14 * unit : width, label: "" };
  }

  /** A link's two ends, and the control point of its curve. */
  #course({ a, b, lane, curved }, inRows, span, highest) {
    const [from, to] = [this.shapes[a], this.shapes[b]];
    if (a === b)
      return [
        from.x,
        from.y,
        from.x - 22 * this.unit,
        from.y - 22 * this.unit,
        from.x - 44 * this.unit,
        from.y - 44 * this.unit,
      ];
    const shift = lane * Math.min(7 * this.unit, 0.4 * Math.min(from.width, to.width));
    let [x0, y0, x1, y1] = [from.x + shift, from.y, to.x + shift, to.y];
    if (inRows) {
      const lean = Math.tanh((2.5 * (to.x - from.x)) / span) * 0.42; // links fan out along a box's edge
      [x0, x1] = [x0 + lean * from.width, x1 - lean * to.width];
      y0 += (to.y > from.y ? 1 : -1) * (from.height / 2);
      y1 += (from.y > to.y ? 1 : -1) * (to.height / 2);
    } else {
      [y0, y1] = [y0 - shift, y1 - shift];
    }
    const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
    if (!curved) return [x0, y0, x, y, x1, y1];
    if (inRows) return [x0, y0, x, y - highest * (0.5 + (1.5 * Math.abs(x1 - x0)) / span) + 2 * shift, x1, y1];
    const bulge = Math.min(0.35, (30 * this.unit) / Math.hypot(x1 - x0, y1 - y0));
    return [x0, y0, x + bulge * (y1 - y0), y - bulge * (x1 - x0), x1, y1];
  }

  /** A link's course as seen from one of its ends, moved to the right so that the two directions lie side by side. */
  directed(link, forward, aside = 0) {
    const course = this.links.get(link);
    const [x0, y0, x, y, x1, y1] = forward
      ? course
      : [course[4], course[5], course[2], course[3], course[0], course[1]];
    const scale = aside / Math.hypot(x1 - x0, y1 - y0);
    const [dx, dy] = [(y0 - y1) * scale, (x1 - x0) * scale];
    return [x0 + dx, y0 + dy, x + dx, y + dy, x1 + dx, y1 + dy];
  }

  /** The point at a share of the way along a course. */
  static along([x0, y0, x, y, x1, y1], share) {
    const mix = (start, control, end) =>
      (1 - share) ** 2 * start + 2 * share * (1 - share) * control + share ** 2 * end;
    return [mix(x0, x, x1), mix(y0, y, y1)];
  }

  /** The links that pass within a few pixels of a point, each with its distance. */
  near(x, y) {
    const found = [];
    for (const [link, course] of this.links) {
      const points = d3
        .range(link.curved ? 9 : 2)
        .map((step, _, steps) => Geometry.along(course, step / (steps.length - 1)));
      const distance = d3.min(d3.pairs(points), ([[x0, y0], [x1, y1]]) => {
        const share = Math.max(
          0,
          Math.min(1, ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2)),
        );
        return Math.hypot(x0 + share * (x1 - x0) - x, y0 + share * (y1 - y0) - y);
      });
      if (distance < 7 * this.unit && link.a !== link.b) found.push({ link, distance });
    }
    return found;
  }
}
