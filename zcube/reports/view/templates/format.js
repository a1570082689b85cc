// Numbers as text, and elements. Names come from users' files, so they are only ever put into the page as text.

function withPrefix(value, unit) {
  const rounded = Number(value.toPrecision(3));
  const [prefix, factor] = [
    ["T", 1e12],
    ["G", 1e9],
    ["M", 1e6],
    ["k", 1e3],
  ].find(([, least]) => rounded >= least) ?? ["", 1];
  return `${Number((rounded / factor).toPrecision(3))} ${prefix}${unit}`;
}

const formatSize = (bytes) => withPrefix(bytes, "B");
const formatRate = (bps) => withPrefix(bps, "b/s");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function timeUnit(seconds) {
  return seconds >= 0.9995 || !seconds ? ["s", 1] : seconds >= 0.9995e-3 ? ["ms", 1e-3] : ["µs", 1e-6];
}

function formatTime(seconds) {
  const [unit, factor] = timeUnit(seconds);
  const value = seconds / factor;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`;
}

const byId = (id) => document.getElementById(id);

/** An element with these properties. Children are elements, text or lists of them; false and null are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

const paragraph = (...children) => element("p", {}, children);
const quiet = (...children) => element("p", { className: "quiet" }, children);
const heading = (...children) => element("h3", {}, children);
const tag = (kind) => element("b", { className: `tag ${kind}` }, kind.toUpperCase());
const linkButton = (text, onclick) => element("button", { className: "link", type: "button", onclick }, text);
const bullets = (items) =>
  element(
    "ul",
    {},
    items.map((item) => element("li", {}, item)),
  );
const joined = (items) => items.flatMap((item, place) => (place ? [", ", item] : [item]));

function table(headings, rows) {
  const row = (cell, cells) =>
    element(
      "tr",
      {},
      cells.map((content) => element(cell, {}, content)),
    );
  return element(
    "table",
    {},
    row("th", headings),
    rows.map((cells) => row("td", cells)),
  );
}

function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// A click is lost if its element is replaced while the button is down.
let pointerIsDown = false;
addEventListener("pointerdown", (event) => (pointerIsDown = Boolean(event.target.closest("#below"))));
for (const kind of ["pointerup", "pointercancel"]) addEventListener(kind, () => (pointerIsDown = false));

/** Fill an element anew, but only if `key` differs from last time. */
function refill(target, key, build) {
  if (target.shownKey === key || pointerIsDown) return;
  target.shownKey = key;
  target.replaceChildren(...element("div", {}, build()).childNodes);
}
