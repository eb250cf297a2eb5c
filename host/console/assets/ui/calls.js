// Past calls as the host describes them: how each ended, why, and what became of its writes.

import { post } from "../api.js";
import { el, spaced } from "../dom.js";
import { bytes, compact, duration, number, timestamp } from "../format.js";
import { callLink, neuronLink, traceLink } from "../links.js";
import { phrase, t } from "../messages.js";
import { pulse } from "../pulse.js";
import { badge, facts, hostText, path, problem, status } from "./blocks.js";
import { actionButton } from "./dialog.js";
import { effects } from "./effects.js";
import { inBatches, table } from "./lists.js";

const PATHS_AT_ONCE = 12;
// These classes explain themselves, so the host keeps no message for them.
const PLAIN_CLASSES = ["approval", "cancelled"];

const errorClass = (call) => call.error?.class ?? call.run?.error_class;

export const outcome = (call) =>
  el(
    "span.tags",
    status("outcome", call.outcome),
    call.is_dry_run && badge("plain", t("mode.dry_run")),
    !call.run && badge("plain", t("call.refused")),
  );

/** The first line of why a call failed. */
export function reason(call) {
  const kind = errorClass(call);
  if (call.error) return hostText(call.error.message.split("\n")[0]);
  if (PLAIN_CLASSES.includes(kind)) return t(`call.reason.${kind}`);
  return kind && phrase("call.reason_gone", { kind: el("code", kind) });
}

const count = ({ total, may_be_more }) => number(total) + (may_be_more ? "+" : "");

/** Such as "Changed: 3" or "Undone: 3". */
export const fate = (files) =>
  badge(
    { committed: "info", waiting: "warn" }[files.status] ?? "plain",
    `${t(`files.${files.status}`)}: ${count(files)}`,
  );

function paths({ paths: listed, total, may_be_more }) {
  const rest = total - listed.length;
  return [
    inBatches(el("ul.effects"), listed, PATHS_AT_ONCE, (each) => el("li", path(each))),
    rest > 0 && el("p.muted", t("list.omitted", { count: number(rest) })),
    may_be_more && el("p.muted", t("list.perhaps_more")),
  ];
}

function undoButton({ invocation_id, sender, files }, after) {
  if (!files?.can_undo) return null;
  return actionButton(t("undo.button"), {
    title: t("undo.title"),
    content: [el("p", phrase("undo.text", { sender: el("strong.name", sender) })), paths(files)],
    act: () => post("undo", { invocation_id, sender }),
    done: t("undo.done"),
    after,
  });
}

/** The files that a call wrote, what became of them, and Undo. */
export const changes = (call, afterUndo) =>
  call.files &&
  el(
    "div.changes",
    el("div.tags", fate(call.files), el("span.muted", t(`files.${call.files.status}_text`))),
    paths(call.files),
    call.files.can_undo && el("div.actions", undoButton(call, afterUndo)),
  );

/** All that is known of one call. */
export function callDetails(call) {
  const { run, error, stderr } = call;
  return [
    error ? problem(error) : errorClass(call) && el("p.notice.plain", reason(call)),
    stderr && el("pre.printed", { "aria-label": t("call.stderr") }, spaced(stderr)),
    changes(call),
    facts([
      [t("column.neuron"), [neuronLink(call.neuron), " ", call.version]],
      [t("column.outcome"), [outcome(call), error && el("code.muted", error.class)]],
      [t("column.sender"), el("span.name", call.sender)],
      [t("column.time"), timestamp(call.started_at)],
      [t("column.trace"), traceLink(call.trace_id, call.sender, call.trace_id)],
      [t("traces.invocation"), callLink(call.invocation_id)],
      ...(run ? runFacts(run) : []),
    ]),
  ];
}

const runFacts = ({ touched, touched_omitted, via, rule, usage, ...run }) => [
  [t("call.parent"), run.parent_id && callLink(run.parent_id, run.parent_neuron)],
  [
    t("call.used"),
    touched.length > 0 && [
      effects(touched),
      touched_omitted > 0 && el("p.muted", t("list.perhaps_more")),
    ],
  ],
  [t("traces.decided_by"), via && [el("code", via), rule && [" · ", el("code", rule)]]],
  [t("column.duration"), duration(run.duration_ms)],
  [t("quota.cpu_time_s"), duration(usage.cpu_us / 1000)],
  [t("quota.ram_mb"), bytes(usage.peak_memory_bytes)],
  [t("quota.fuel"), compact(usage.fuel)],
];

function gist(call) {
  const { files } = call;
  return [
    el("div.tags", outcome(call), files && fate(files)),
    errorClass(call) && el("p.clamp", reason(call)),
    files && el("p.clamp.muted", path(files.paths[0] ?? ""), files.total > 1 && " …"),
  ];
}

/** `withNeuron` is for a table that mixes journals. */
export function callTable(calls, withNeuron) {
  const columns = [
    [t("column.time"), (call) => callLink(call.invocation_id, timestamp(call.started_at)), "lead"],
    withNeuron && [t("column.neuron"), (call) => neuronLink(call.neuron)],
    [t("column.outcome"), gist, "wide"],
    pulse.person.operator && [t("column.sender"), (call) => el("span.name", call.sender)],
    [t("column.trace"), (call) => traceLink(call.trace_id, call.sender)],
    [t("column.duration"), ({ run }) => run && duration(run.duration_ms), "numeric"],
    calls.some((call) => call.files?.can_undo) && ["", (call) => undoButton(call), "acts"],
  ];
  return table(columns.filter(Boolean), calls);
}
