// Draws links on a canvas, since there may be thousands. Width, dashes and arrows repeat what the colours say.

const FULL_PERCENT = 95;
const MOST_LINKS_IN_DETAIL = 500; // beyond this they are thin, and a link's two directions are one line
const MOST_LINKS_DRAWN = 2500; // of the idle ones, and of the busy ones
const COLOURS = { idle: "#b4bcc7", full: "#c8500a", paused: "#8e1ba8", down: "#b3001b", chosen: "#19c978" };
const loadColour = d3.scaleLinear([0, FULL_PERCENT], ["#6baed6", "#08306b"]);
const LOAD_COLOURS = d3.range(101).map((percent) => (percent >= FULL_PERCENT ? COLOURS.full : loadColour(percent)));

function strokeCourse(pen, link, [x0, y0, x, y, x1, y1], colour, width) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.moveTo(x0, y0);
  if (link.curved) pen.quadraticCurveTo(x, y, x1, y1);
  else pen.lineTo(x1, y1);
  pen.stroke();
}

function drawArrow(pen, course, colour, size) {
  const [[x0, y0], [x, y]] = [0.7, 0.72].map((share) => Geometry.along(course, share));
  const angle = Math.atan2(y - y0, x - x0);
  pen.fillStyle = colour;
  pen.beginPath();
  for (const turn of [0, 2.4, -2.4]) pen.lineTo(x + size * Math.cos(angle + turn), y + size * Math.sin(angle + turn));
  pen.fill();
}

/** The layer that changes only with the zoom and with failures. */
function drawIdleLinks(pen, geometry, { down }) {
  const count = geometry.links.size;
  const stride = Math.ceil(count / MOST_LINKS_DRAWN) | 1;
  pen.globalAlpha = count > MOST_LINKS_IN_DETAIL ? 0.3 : 0.8;
  [...geometry.links].forEach(([link, course], place) => {
    const alive = link.ports.some((port) => !down.has(cableOf(port)));
    if (link.a !== link.b && alive && place % stride === 0) strokeCourse(pen, link, course, COLOURS.idle, 1);
  });
}

/** A link that stands for several cables shows their mean load. With `chosen` ports, the rest are faded. */
function drawBusyLinks(pen, geometry, track, { loads, paused, down }, chosen) {
  const { unit } = geometry;
  const detailed = geometry.links.size <= MOST_LINKS_IN_DETAIL;
  const course = (port, aside) => {
    const link = track.linkOf(port);
    return [link, geometry.directed(link, link.ports.includes(port), aside)];
  };
  const busy = [];
  for (const link of geometry.links.keys()) {
    let [there, back] = [0, 0];
    for (const port of link.ports) {
      if (!down.has(cableOf(port))) [there, back] = [there + loads[port], back + loads[port ^ 1]];
    }
    [there, back] = [there, back].map((sum) => (sum > 1 ? Math.ceil(sum / link.ports.length) : 0)); // 1% may be only acknowledgements
    if (link.a === link.b) continue;
    if (there && (detailed || there >= back)) busy.push({ link, forward: true, percent: there, alone: !back });
    if (back && (detailed || back > there)) busy.push({ link, forward: false, percent: back, alone: !there });
  }
  busy.sort((a, b) => a.percent - b.percent);

  pen.globalAlpha = 1;
  for (const port of chosen) strokeCourse(pen, ...course(port, 0), COLOURS.chosen, 10 * unit);
  const chosenLinks = new Set(chosen.map((port) => track.linkOf(port)));
  const crowded = busy.length > MOST_LINKS_IN_DETAIL / 2;
  const fewFull = d3.sum(busy, ({ percent }) => percent >= FULL_PERCENT) <= MOST_LINKS_IN_DETAIL / 4;
  for (const { link, forward, percent, alone } of busy.slice(-MOST_LINKS_DRAWN)) {
    const full = percent >= FULL_PERCENT;
    const ofGroup = geometry.shapes[link.b].kind === "group";
    const thin = crowded && !ofGroup;
    const width = thin
      ? full && fewFull
        ? 2.2 * unit
        : 1
      : (1 + percent / (ofGroup ? 12 : 50) + full) * unit * (detailed || ofGroup ? 1 : 0.6);
    const way = geometry.directed(link, forward, detailed && !alone ? width / 2 + 0.5 : 0);
    const strength = thin ? (full ? 0.9 : 0.1 + percent / 250) : 1;
    pen.globalAlpha = chosen.length > 1 && !chosenLinks.has(link) ? 0.3 * strength : strength;
    strokeCourse(pen, link, way, LOAD_COLOURS[percent], width);
    if (!thin || (full && fewFull)) drawArrow(pen, way, LOAD_COLOURS[percent], width + 3 * unit);
  }

  pen.globalAlpha = 1;
  const thick = paused.size <= 100;
  for (const port of new Set([...paused.keys()].map((one) => track.bundle(one)[0]))) {
    pen.setLineDash([]);
    if (thick) strokeCourse(pen, ...course(port, 0), "#fff", 4.5 * unit);
    pen.setLineDash([7 * unit, 3 * unit]);
    strokeCourse(pen, ...course(port, 0), COLOURS.paused, thick ? 3 * unit : 1);
    if (thick) drawArrow(pen, course(port, 0)[1], COLOURS.paused, 6.5 * unit);
  }
  pen.setLineDash([2 * unit, 4 * unit]);
  for (const link of new Set([...down].map((cable) => track.linkOfCable[cable]))) {
    if (link.a !== link.b) strokeCourse(pen, link, geometry.links.get(link), COLOURS.down, 1.5 * unit);
  }
  pen.setLineDash([]);
}
