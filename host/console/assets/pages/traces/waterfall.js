// A trace's calls on a time line, each under the call that made it.

import { el } from "../../dom.js";
import { duration, number, timestamp } from "../../format.js";
import { calledName } from "../../links.js";
import { t } from "../../messages.js";
import { facts, toneOf } from "../../ui/blocks.js";
import { callDetails, fate, outcome, reason } from "../../ui/calls.js";
import { effect } from "../../ui/effects.js";

/** Milliseconds since the epoch, with the microseconds that `Date` drops. */
function startOf({ started_at }) {
  const [, whole, fraction] = started_at.match(/^(.*?)(\.\d+)?Z$/);
  return Date.parse(`${whole}Z`) + Number(fraction ?? 0) * 1000;
}

/** Depth first, each with its `indent`. A call whose caller is not on this page stands alone. */
function nested(calls) {
  const ids = new Set(calls.map((call) => call.invocation_id));
  const children = Map.groupBy(calls, ({ run }) =>
    ids.has(run?.parent_id) ? run.parent_id : null,
  );
  const beneath = (id, indent) =>
    (children.get(id) ?? []).flatMap((call) => [
      { ...call, indent },
      ...beneath(call.invocation_id, indent + 1),
    ]);
  return beneath(null, 0);
}

/** Oldest first. A duration leaves out loading and queueing, so a call ends with its last callee. */
function timed(newestFirst) {
  const ends = new Map();
  const calls = newestFirst.map((call) => {
    const start = startOf(call);
    const { duration_ms = 0, parent_id } = call.run ?? {};
    const end = Math.max(start + duration_ms, ends.get(call.invocation_id) ?? 0);
    ends.set(parent_id, Math.max(end, ends.get(parent_id) ?? 0));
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
  const changed = calls.filter(({ files }) => files?.status === "committed");
  const ticks = [0, 0.5, 1].map((share) => el("span", duration(span * share)));
  return [
    el(
      "div.figures",
      facts([
        [t("stats.calls"), number(calls.length)],
        [t("traces.running"), duration(calls.reduce((sum, call) => sum + call.added, 0))],
        [t("stats.unsuccessful"), number(calls.filter(reason).length)],
        [t("traces.changes"), number(changed.reduce((sum, { files }) => sum + files.total, 0))],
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
  const { run, files, indent } = call;
  const [first, ...others] = run?.touched ?? [];
  const bar = el(`span.bar.${toneOf(call.outcome)}`, {
    "--from": call.left / span,
    "--share": call.length / span,
  });
  const summary = el(
    "summary.span",
    el(
      "span.caller",
      { "--depth": indent },
      el("strong", calledName(call.neuron)),
      " ",
      (call.outcome !== "success" || call.is_dry_run) && [outcome(call), " "],
      files && fate(files),
      indent === 0 &&
        run?.parent_id &&
        el("span.touch", t("traces.absent_parent", { name: run.parent_neuron })),
      reason(call) && el("span.touch", reason(call)),
      first && el("span.touch", effect(first), others.length > 0 && ` +${number(others.length)}`),
    ),
    el("span.track", bar),
    el("span.took", run && duration(run.duration_ms)),
  );
  const node = el("details", summary);
  node.addEventListener("toggle", () => node.append(el("div.call", callDetails(call))), {
    once: true,
  });
  return node;
}
