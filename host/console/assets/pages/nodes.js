// The servers that share one database.

import { get } from "../api.js";
import { el, fill } from "../dom.js";
import { ago, moment, number } from "../format.js";
import { phrase, t } from "../messages.js";
import { onBeat } from "../pulse.js";
import { badge, empty, heading } from "../ui/blocks.js";
import { table } from "../ui/lists.js";

const TONES = { ready: "good", draining: "warn", left: "plain", lost: "bad" };

export async function nodes({ signal }) {
  const list = el("div.stack");
  let shown;
  const show = (rows) => {
    const next = draw(rows);
    // Drawing the same text again would undo a selection.
    if (next.textContent !== shown) fill(list, next);
    shown = next.textContent;
  };
  show(await get("nodes"));
  // After a failure the last list stays, under the frame's banner.
  onBeat(() => get("nodes").then(show, () => {}), signal);
  return [heading(t("page.nodes"), t("nodes.lead")), list];
}

function draw(rows) {
  if (!rows.length) {
    return empty(t("nodes.none"), phrase("nodes.none_text", { option: el("code", "--store") }));
  }
  const isAlive = ({ status }) => status === "ready" || status === "draining";
  return table(
    [
      [t("nodes.machine"), machine, "lead"],
      [t("column.state"), ({ status }) => badge(TONES[status], t(`nodes.status.${status}`))],
      [t("nodes.address"), (row) => el("code", row.address)],
      [t("nodes.id"), (row) => el("code", row.id)],
      [t("nodes.version"), (row) => row.version],
      [t("nodes.running"), (row) => isAlive(row) && number(row.running_calls)],
      [t("nodes.started"), (row) => el("time", moment(row.started_at))],
      [t("nodes.seen"), (row) => !isAlive(row) && ago(row.last_seen_at)],
    ],
    rows,
  );
}

const machine = ({ host_name, is_this_node }) => [
  el("span.name", host_name),
  is_this_node && [" ", el("span.muted", t("nodes.this"))],
];
