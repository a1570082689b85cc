// Gives each figure a button that saves it as an SVG file, with the page's styles written into it.
document.querySelectorAll("figure:not(.saved) > svg").forEach((svg, index) => {
  const button = document.createElement("button");
  button.textContent = "Save as SVG";
  button.addEventListener("click", () => {
    const copy = svg.cloneNode(true);
    const style = document.createElementNS(svg.namespaceURI, "style");
    style.textContent = document.querySelector("head style").textContent + "svg { font-family: sans-serif; }";
    copy.prepend(style);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" }));
    link.download = `figure-${index + 1}.svg`;
    link.click();
  });
  svg.before(button);
});

// A browser's own tooltip comes late, and never on a touch screen.
const tip = document.body.appendChild(document.createElement("div"));
tip.className = "tip";
tip.hidden = true;
document.addEventListener("pointermove", (event) => {
  const title = event.target.closest?.(".topology") && event.target.querySelector(":scope > title");
  tip.hidden = !title;
  if (title) {
    tip.textContent = title.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 8}px`;
  }
});
