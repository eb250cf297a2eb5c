// A trace's calls on a time line, each under the call that made it.

import { el } from "../../dom.js";
import { bytes, compact, duration, number, timestamp } from "../../format.js";
import { neuronLink } from "../../links.js";
import { t } from "../../messages.js";
import { facts, status, toneOf } from "../../ui/blocks.js";
import { outcome, undoButton } from "../../ui/calls.js";
import { effect, effects } from "../../ui/effects.js";

/** Milliseconds since the epoch, with the microseconds that `Date` drops. */
function startOf({ started_at }) {
  const [, whole, fraction] = started_at.match(/^(.*?)(\.\d+)?Z$/);
  return Date.parse(`${whole}Z`) + Number(fraction ?? 0) * 1000;
}

/** Depth first. A call whose caller is not on this page stands alone. */
function nested(calls) {
  const ids = new Set(calls.map((call) => call.invocation_id));
  const children = Map.groupBy(calls, (call) => (ids.has(call.parent_id) ? call.parent_id : null));
  const beneath = (id) =>
    (children.get(id) ?? []).flatMap((call) => [call, ...beneath(call.invocation_id)]);
  return beneath(null);
}

/** Oldest first. A duration leaves out loading and queueing, so a call ends with its last callee. */
function timed(newestFirst) {
  const ends = new Map();
  const calls = newestFirst.map((call) => {
    const start = startOf(call);
    const end = Math.max(start + call.duration_ms, ends.get(call.invocation_id) ?? 0);
    ends.set(call.parent_id, Math.max(end, ends.get(call.parent_id) ?? 0));
    return { ...call, start, length: end - start };
  });
  return calls.reverse();
}

/**
 * Gives each call its `left` on a line that starts again after each pause: an agent thinks for
 * seconds between calls that take a millisecond. `added` is the time that no earlier call covers.
 */
function place(calls) {
  let [origin, end] = [calls[0].start, calls[0].start];
  for (const call of calls) {
    call.pause = Math.max(0, call.start - end);
    if (call.pause) origin = end = call.start;
    call.left = call.start - origin;
    call.added = Math.max(0, call.start + call.length - end);
    end += call.added;
  }
  return calls;
}

export function waterfall(rows) {
  const calls = place(timed(rows));
  const span = Math.max(0.001, ...calls.map((call) => call.left + call.length));
  const ticks = [0, 0.5, 1].map((share) => el("span", duration(span * share)));
  return [
    el(
      "div.figures",
      facts([
        [t("stats.calls"), number(calls.length)],
        [t("traces.running"), duration(calls.reduce((sum, call) => sum + call.added, 0))],
        [
          t("stats.unsuccessful"),
          number(calls.filter((call) => call.outcome !== "success").length),
        ],
        [t("traces.effects"), number(new Set(calls.flatMap((call) => call.touched)).size)],
      ]),
    ),
    el(
      "div.card.waterfall",
      el("div.span.scale", timestamp(calls[0].started_at), el("div.ticks", ticks)),
      nested(calls).map((call) => [
        call.pause > 0 && el("p.pause", t("traces.pause", { time: duration(call.pause) })),
        row(call, span),
      ]),
    ),
  ];
}

function row(call, span) {
  const [first, ...others] = call.touched;
  const bar = el(`span.bar.${toneOf(call.outcome)}`, {
    "--from": call.left / span,
    "--share": call.length / span,
  });
  const summary = el(
    "summary.span",
    el(
      "span.caller",
      { "--depth": call.depth },
      el("strong", call.neuron),
      " ",
      call.outcome !== "success" && status("outcome", call.outcome),
      first && el("span.touch", effect(first), others.length > 0 && ` +${number(others.length)}`),
    ),
    el("span.track", bar),
    el("span.took", duration(call.duration_ms)),
  );
  const node = el("details", summary);
  node.addEventListener("toggle", () => node.append(details(call)), { once: true });
  return node;
}

function details(call) {
  const { usage, touched } = call;
  return el(
    "div.call",
    facts([
      [t("column.neuron"), [neuronLink(call.neuron), " ", call.version]],
      [t("column.outcome"), outcome(call)],
      [t("column.sender"), el("span.name", call.sender)],
      [t("column.time"), timestamp(call.started_at)],
      [
        t("traces.effects"),
        touched.length > 0 && effects(touched, touched.length + call.touched_omitted),
      ],
      [
        t("traces.decided_by"),
        call.via && [el("code", call.via), call.rule && [" · ", el("code", call.rule)]],
      ],
      [t("quota.cpu_time_s"), duration(usage.cpu_us / 1000)],
      [t("quota.ram_mb"), bytes(usage.peak_memory_bytes)],
      [t("quota.fuel"), compact(usage.fuel)],
      [t("traces.invocation"), el("code", call.invocation_id)],
    ]),
    call.undoable && el("div.actions", undoButton(call)),
  );
}
