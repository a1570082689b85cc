// Where the messages come from: the page itself, if it was saved, or else its server.

const BLANK_PAGE = `<!doctype html>\n${document.documentElement.outerHTML}`;
const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const LOST = "Lost contact: zcube has died or been stopped. This is what had arrived.";

let received = []; // the messages that a saved copy needs

async function throughStream(bytes, stream) {
  return new Response(new Blob([bytes]).stream().pipeThrough(stream));
}

/** Calls `onMessages` with each batch, until the last. */
async function receive(onMessages) {
  const keep = (messages) => {
    for (const message of messages) {
      if (message.type === "track") received = received.filter(({ id }) => id !== message.id);
      received.push(message);
    }
    if (received.length > 4 * MOST_FRAMES)
      received = received.filter((message, place) => !message.pausedSince || place > MOST_FRAMES);
    onMessages(messages);
  };
  const stored = byId("replay").textContent;
  if (stored) return keep(await (await throughStream(fromBase64(stored), new DecompressionStream("gzip"))).json());
  for (let last = 0, failures = 0; view.state === "loading" || view.state === "running";) {
    const batch = await fetch(`messages?${new URLSearchParams({ after: last, token: TOKEN })}`)
      .then((answer) => answer.json())
      .catch(() => null);
    if (batch) {
      [last, failures] = [batch.last, 0];
      keep(batch.messages);
    } else if (++failures < 3) {
      await new Promise((resolve) => setTimeout(resolve, 400));
    } else {
      keep([{ type: "state", state: "failed", text: LOST }]);
    }
  }
}

/** Ask a shell's server to do something. A refusal is thrown, with its reason. */
async function act(action, fields) {
  const request = { method: "POST", body: new URLSearchParams(fields) };
  const answer = await fetch(`actions/${action}?${new URLSearchParams({ token: TOKEN })}`, request).catch(() => null);
  if (!answer?.ok) throw new Error(answer ? await answer.text() : "the shell does not answer");
  return answer.json();
}

async function saveCopy() {
  const ending =
    view.state === "failed"
      ? []
      : [
          {
            type: "state",
            state: "replay",
            text: view.state === "running" ? "Replay, saved before the end" : "Replay",
          },
        ];
  const withoutControls = received.map((message) =>
    message.type === "run" ? { ...message, controls: false } : message,
  );
  const packed = await (
    await throughStream(JSON.stringify([...withoutControls, ...ending]), new CompressionStream("gzip"))
  ).blob();
  const reader = new FileReader();
  reader.onload = () => {
    const copy = new DOMParser().parseFromString(BLANK_PAGE, "text/html");
    copy.getElementById("replay").textContent = reader.result.split(",")[1];
    const href = URL.createObjectURL(
      new Blob([`<!doctype html>\n${copy.documentElement.outerHTML}`], { type: "text/html" }),
    );
    element("a", { href, download: `${view.run.title ?? "replay"}.html` }).click();
  };
  reader.readAsDataURL(packed);
}
