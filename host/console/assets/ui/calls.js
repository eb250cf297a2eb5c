// Rows of a journal, and undoing one.

import { post } from "../api.js";
import { el } from "../dom.js";
import { duration, timestamp } from "../format.js";
import { neuronLink, traceLink } from "../links.js";
import { phrase, t } from "../messages.js";
import { status } from "./blocks.js";
import { actionButton } from "./dialog.js";
import { effects } from "./effects.js";
import { table } from "./lists.js";

export const outcome = (call) => [
  status("outcome", call.outcome),
  call.error_class && [" ", el("code.muted", call.error_class)],
];

export function undoButton({ invocation_id, sender, touched = [] }, after) {
  const written = touched.filter((each) => each.startsWith("fs-write:"));
  return actionButton(t("undo.button"), {
    title: t("undo.title"),
    content: [
      el("p", phrase("undo.text", { sender: el("strong.name", sender) })),
      effects(written),
    ],
    act: () => post("undo", { invocation_id, sender }),
    done: t("undo.done"),
    after,
  });
}

/** `withNeuron` is for a table that mixes journals. */
export function callTable(calls, withNeuron) {
  const columns = [
    [t("column.time"), (call) => timestamp(call.started_at), "lead"],
    withNeuron && [t("column.neuron"), (call) => neuronLink(call.neuron)],
    [t("column.outcome"), outcome],
    [t("column.sender"), (call) => el("span.name", call.sender)],
    [t("column.trace"), (call) => traceLink(call.trace_id, call.sender)],
    [t("column.duration"), (call) => duration(call.duration_ms), "numeric"],
    calls.some((call) => call.undoable) && [
      "",
      (call) => call.undoable && undoButton(call),
      "acts",
    ],
  ];
  return table(columns.filter(Boolean), calls);
}
