// What came of an answer.

import { el, spaced } from "../../dom.js";
import { traceLink } from "../../links.js";
import { t } from "../../messages.js";
import { badge, hostText, notice, problem, status } from "../../ui/blocks.js";
import { undoButton } from "../../ui/calls.js";
import { source } from "../../ui/code.js";
import { inBatches } from "../../ui/lists.js";
import { title } from "./proposal.js";

/** `result` is null after a refusal. `onward` leads to the next proposal. */
export function outcome(review, answer, result, onward) {
  const { sender } = review.proposal;
  const tags = el(
    "div.tags",
    result
      ? [badge("good", t("status.approved")), status("outcome", result.outcome)]
      : badge("bad", t("status.rejected")),
    result?.trace_id &&
      el("span.muted", t("column.trace"), " ", traceLink(result.trace_id, sender)),
  );
  const undo =
    result?.undoable &&
    undoButton({ ...result, sender }, () => {
      undo.remove();
      tags.prepend(badge("warn", t("undo.undone")));
      onward.focus();
    });
  return [
    el(
      "header.part",
      title(review),
      tags,
      !["once", "reject"].includes(answer) &&
        el(
          "p",
          el("a", { href: "/grants" }, t(`decided.${answer === "never" ? "never" : "grant"}`)),
        ),
      result?.error && problem(result.error),
      result?.warnings.map((warning) => notice("warn", hostText(warning))),
    ),
    result?.value &&
      el("section.part", el("h3", t("decided.value")), el("div.card.file", source(result.value))),
    result?.logs.length > 0 && el("section.part", el("h3", t("decided.logs")), logs(result.logs)),
    el("footer.decision", el("div.actions", onward, undo)),
  ];
}

const logs = (entries) =>
  el(
    "div.card.file",
    inBatches(el("div.code"), entries, 200, ({ level, neuron, message }) =>
      el(
        "div.line",
        el("span.level", level),
        el("code", neuron && `${neuron}: `, spaced(message.trimEnd())),
      ),
    ),
  );
