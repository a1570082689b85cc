// What a shell's page can do to its fabric.

const canAct = () => view.run.controls && view.state === "running";
const DONE = {
  burst: ({ from, to }) => `Sending from ${from} to ${to}.`,
  trace: ({ from, to }) => `Traced ${from} to ${to}.`,
  fail: ({ part }) => `${part} is down.`,
  repair: ({ part }) => `${part} is repaired.`,
};

async function perform(action, fields) {
  const answer = Object.assign(byId("answer"), { className: "", textContent: "Working…" });
  try {
    const result = await act(action, fields);
    answer.textContent = DONE[action](fields);
    if (action === "trace") view.select(view.tracks.get(view.liveId), { traces: result });
    else Object.assign(view, { following: canAct(), playing: false }).changed();
  } catch (error) {
    Object.assign(answer, { className: "error", textContent: `⚠ ${error.message}` });
  }
}

function setUpControls() {
  for (const form of document.querySelectorAll("#controls form")) {
    form.onsubmit = (event) => {
      event.preventDefault();
      perform(event.submitter.value, Object.fromEntries(new FormData(form)));
    };
  }
}

/** Fill the forms with names that this fabric has. */
function suggestParts({ names, gpus }) {
  const { from, to } = byId("traffic").elements;
  [from.value, to.value, byId("faults").elements.part.value] = [names[0], names[gpus - 1], names[gpus]];
}

function actionButton(text, onclick) {
  return element("button", { className: "acts", onclick }, text);
}

function faultButtons(part) {
  return (
    canAct() &&
    paragraph(
      actionButton(`Fail ${part}`, () => perform("fail", { part })),
      " ",
      actionButton(`Repair ${part}`, () => perform("repair", { part })),
    )
  );
}

/** A switch's rules. Reading them empties the datapath's cache, so they are read only when asked for. */
function rulesOf(name) {
  if (!canAct()) return null;
  const body = element("div", { className: "rules" }, quiet("Reading…"));
  const read = () =>
    act("rules", { switch: name }).then(
      (rules) =>
        body.replaceChildren(
          table(
            ["Priority", "Packets", "Match", "Action"],
            rules.map((rule) => [rule.priority, rule.packets?.toLocaleString("en") ?? "–", rule.match, rule.action]),
          ),
        ),
      (error) => body.replaceChildren(element("p", { className: "error" }, error.message)),
    );
  read();
  return [heading("Rules ", actionButton("Read again", read)), body, heading("Ports")];
}
