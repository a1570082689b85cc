// What held a transfer up, in sentences, from what was recorded along its paths.

const NOT_DELAYED = 1.05; // times its time alone

const portLink = (track, port, time) => linkButton(track.linkName(port), () => view.select(track, { port }, time));
const transferName = ({ src, dst }) => `${src} → ${dst}`;

function transferLink(track, transfer) {
  return linkButton(transferName(transfer), () => {
    const end = track.endOf(transfer);
    const running = transfer.start <= view.time && view.time <= end;
    view.select(track, { transfer: transfer.id }, running ? undefined : (transfer.start + end) / 2);
  });
}

function causesOfDelay(track, transfer) {
  const [from, to] = [transfer.start, track.endOf(transfer)];
  const ports = [...new Set(transfer.paths.flat())];
  const waits = transfer.waited
    ? [`Before it started, it waited ${formatTime(transfer.waited)} for a decode GPU with room.`]
    : [];
  if (transfer.took !== null && transfer.took <= NOT_DELAYED * transfer.alone)
    return [...waits, "Nothing in the fabric: it was about as fast as it would be alone."];
  const causes = [
    ...failureCauses(track, transfer, ports, from, to),
    ...pauseCauses(track, ports, from, to),
    ...sharingCauses(track, transfer, ports, from, to),
    ...(transfer.retransmissions ? [`${counted(transfer.retransmissions, "packet")} had to be sent again.`] : []),
  ];
  const unknown =
    "No pause, failure or listed transfer is on its paths. Congestion control, or traffic that is not listed, may have slowed it.";
  return [
    ...waits,
    ...(causes.length ? causes : [transfer.alone ? unknown : "No pause, failure or other transfer is on its paths."]),
  ];
}

function failureCauses(track, transfer, ports, from, to) {
  const causes = [];
  const onItsPaths = (cables) => ports.some((port) => cables.includes(cableOf(port)));
  const during = track.changes.filter(({ time }) => from < time && time <= to);
  const before = track.changeAt(from);
  for (const change of transfer.interruptions ? during : [])
    causes.push(
      `At ${formatTime(change.time)}, ${change.what}${transfer.cutOff ? "." : ": it had to change its paths."}`,
    );
  if (transfer.cutOff) causes.push("A failure left no path between its GPUs, so it was given up.");
  else if (before?.down.length && !transfer.interruptions) {
    const isOwn = (cable) =>
      [2 * cable, 2 * cable + 1].some((port) => [transfer.src, transfer.dst].includes(track.nodeName(port)));
    if (before.down.some(isOwn)) causes.push("A cable of its sender or its receiver was down when it started.");
  }
  const slowing = [before, ...during].find((change) => change && onItsPaths(change.slow));
  if (slowing)
    causes.push([
      "A link on its paths was slowed: ",
      portLink(
        track,
        ports.find((port) => slowing.slow.includes(cableOf(port))),
      ),
      ".",
    ]);
  return causes;
}

function pauseCauses(track, ports, from, to) {
  const found = ports.flatMap((port) =>
    track.pausesDuring(port, from, to).map(([pause, overlap]) => ({ port, root: track.rootOf(pause), overlap })),
  );
  const worst = d3
    .flatRollup(
      found,
      (group) => d3.sum(group, ({ overlap }) => overlap),
      ({ port }) => port,
      ({ root }) => root,
    )
    .filter(([, , paused]) => paused > 0.02 * (to - from))
    .sort((a, b) => b[2] - a[2]);
  return worst
    .slice(0, 3)
    .map(([port, root, paused]) => [
      "PFC paused ",
      portLink(track, port),
      ` for ${formatTime(paused)}`,
      root === null
        ? "."
        : [
            ", because of ",
            tag("root"),
            " ",
            portLink(track, root),
            ports.includes(root) ? ", which is on its way." : ", which it never crosses.",
          ],
    ]);
}

function sharingCauses(track, transfer, ports, from, to) {
  const others = [...track.transfers.values()].filter(
    (other) => other !== transfer && other.start < to && from < track.endOf(other),
  );
  const shared = ports.map((port) => ({
    port,
    rivals: others.filter((other) => track.crosses(other, port)),
    load: d3.mean(track.loads.history(port, from, to + track.loads.gap), ([, percent]) => percent) ?? 0,
    queue: d3.max(track.queues.history(port, from, to), ([, bytes]) => bytes),
  }));
  return d3
    .sort(
      shared.filter(({ rivals }) => rivals.length),
      ({ load }) => -Math.round(load / 10),
      ({ rivals }) => -rivals.length,
    )
    .slice(0, 2)
    .map(({ port, rivals, load, queue }) => [
      "It shared ",
      portLink(track, port),
      " with ",
      joined(rivals.slice(0, 3).map((other) => transferLink(track, other))),
      rivals.length > 3 && ` and ${rivals.length - 3} more`,
      `. That link was ${Math.round(load)}% busy${queue ? `, with up to ${formatSize(queue)} queued` : ""}.`,
    ]);
}
