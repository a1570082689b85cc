// The two lists below the pictures: what happened on each fabric, and its transfers.

const FIRST_ROWS = 8; // of the shown fabrics' transfers, so that both can be seen
const MOST_ROWS = 100; // of each fabric's, when more are asked for
const SAMPLE_MISSED_PEAK = 0.9; // a sample below this share of the peak
const IDEAL = "Its time over that on a non-blocking fabric. It is below 1 if its rivals were held up elsewhere.";
const MOST_NAMED = 5;

const shownKey = () => view.shownTracks.map((track) => `${track.id} ${track.live} ${track.revision}`).join();

function drawLists() {
  const tracks = view.shownTracks;
  const worstQueues = tracks.map((track) => track.worstQueue?.bytes);
  refill(byId(view.run.controls ? "shell-story" : "story"), `${shownKey()} ${worstQueues}`, () => [
    tracks.map((track) => [!view.run.controls && heading(track.name), bullets(highlights(track))]),
    tracks.map(
      (track) =>
        (track.explanation || track.notes.length > 0) &&
        quiet(`${track.name}: `, [track.explanation, ...track.notes].filter(Boolean).join(" ")),
    ),
    [...new Set(tracks.map((track) => track.finding))].map((finding) => finding && paragraph(finding)),
  ]);
  const wanted = byId("filter")
    .value.toLowerCase()
    .split(/[\s,→>]+/)
    .filter(Boolean);
  refill(byId("transfers"), `${shownKey()} ${wanted} ${view.listsMore}`, () =>
    tracks.map((track) => transferTable(track, wanted)),
  );
}

function highlights(track) {
  const {
    worstQueue,
    hotLinks: [hottest],
  } = track;
  const victims = d3.sort(
    [...track.transfers.values()].filter((transfer) => transfer.victim),
    (transfer) => -delayOf(transfer),
  );
  const changes = view.run.controls ? track.changes.slice(-MOST_NAMED).reverse() : track.changes.slice(0, MOST_NAMED);
  const items = [
    track.failure && element("span", { className: "error" }, `It did not get to its end: ${track.failure}.`),
    ...track
      .roots()
      .filter(({ major }) => major)
      .slice(0, 3)
      .map(({ port, count, time }) => [
        tag("root"),
        " ",
        portLink(track, port, time),
        ` set off ${counted(count, "pause")}.`,
      ]),
    victims.length > 0 && [
      tag("victim"),
      " ",
      joined(victims.slice(0, MOST_NAMED).map((transfer) => transferLink(track, transfer))),
      victims.length > MOST_NAMED && ` and ${victims.length - MOST_NAMED} more`,
    ],
    ...changes.map(({ time, what }) => ["At ", linkButton(formatTime(time), () => view.seek(time)), `, ${what}.`]),
    worstQueue && [
      "Deepest queue: ",
      portLink(track, worstQueue.port, worstQueue.time),
      `, ${formatSize(worstQueue.bytes)}.`,
      worstQueue.sampled < SAMPLE_MISSED_PEAK * worstQueue.bytes &&
        ` That was between two samples; the picture shows up to ${formatSize(worstQueue.sampled)}.`,
    ],
    !worstQueue &&
      hottest && [
        "Hottest link: ",
        portLink(track, hottest.port, hottest.time),
        `, offered ${formatRate(hottest.offered)}.`,
      ],
  ].filter(Boolean);
  return items.length ? items : [`No queue, pause or failure${track.live ? " so far" : ""}.`];
}

/** A transfer's time over its ideal, if that is known. One that never ended is the worst. */
const delayOf = ({ took, ideal }) => (took === null ? Infinity : took / (ideal || 1));

function transferTable(track, wanted) {
  const words = (transfer) => [
    transfer.src,
    transfer.dst,
    `${transfer.id}`,
    transfer.victim && "victim",
    ...(transfer.took === null ? outcomeText(transfer).split(" ") : []),
  ];
  const found = [...track.transfers.values()].filter((transfer) =>
    wanted.every((word) => words(transfer).some((own) => own && own.toLowerCase() === word)),
  );
  const ranked = track.live ? found.reverse() : d3.sort(found, (transfer) => -delayOf(transfer));
  const row = (transfer) => [
    [transferLink(track, transfer), " ", Boolean(transfer.victim) && tag("victim")],
    formatTime(transfer.start),
    formatSize(transfer.bytes),
    outcomeText(transfer),
    ...(track.live ? [] : [transfer.took === null ? "" : `${delayOf(transfer).toFixed(2)}×`]),
  ];
  const rows = view.listsMore || wanted.length ? MOST_ROWS : FIRST_ROWS / view.shownTracks.length;
  const more = linkButton("Show more", () => Object.assign(view, { listsMore: true }).changed());
  const headings = [
    element("b", {}, track.name),
    "Start",
    "Size",
    "Took",
    ...(track.live ? [] : [element("abbr", { title: IDEAL }, "vs ideal")]),
  ];
  return [
    table(headings, ranked.slice(0, rows).map(row)),
    !found.length && quiet(wanted.length ? "None matches." : track.live ? "None so far." : "None is listed."),
    found.length > rows &&
      quiet(
        `The ${rows} ${track.live ? "latest" : "most delayed"} of ${found.length.toLocaleString("en")}. `,
        rows < MOST_ROWS && more,
      ),
  ];
}
