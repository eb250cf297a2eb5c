// What came of a proposal.

import { get } from "../../api.js";
import { el, fill, spaced } from "../../dom.js";
import { proposalAddress, traceLink } from "../../links.js";
import { t } from "../../messages.js";
import { badge, hostText, notice, problem, status } from "../../ui/blocks.js";
import { changes } from "../../ui/calls.js";
import { source } from "../../ui/code.js";
import { inBatches } from "../../ui/lists.js";
import { title } from "./proposal.js";

const TONES = { approved: "good", rejected: "bad" };

/**
 * `closed` has the proposal's `summary`, `sender` and `status`, the `result` of an approved call,
 * and the `answer` if it was given on this page. `onward` leads to the next proposal.
 */
export async function outcome({ summary, sender, status: state, answer, result }, onward) {
  const isLasting = answer && !["once", "reject"].includes(answer);
  return [
    el(
      "header.part",
      title(summary),
      el(
        "div.tags",
        badge(TONES[state] ?? "plain", t(`status.${state}`)),
        result && status("outcome", result.outcome),
        result?.trace_id &&
          el("span.muted", t("column.trace"), " ", traceLink(result.trace_id, sender)),
      ),
      isLasting &&
        el(
          "p",
          el("a", { href: "/grants" }, t(`decided.${answer === "never" ? "never" : "grant"}`)),
        ),
      state === "approved" && !result && el("p.loading", t("decided.no_result")),
      result?.next_proposal &&
        el("p", el("a", { href: proposalAddress(result.next_proposal) }, t("decided.next"))),
      result?.error && problem(result.error),
      result?.warnings?.map((warning) => notice("warn", hostText(warning))),
    ),
    result?.invocation_id && (await files(result.invocation_id, onward)),
    result?.value &&
      el("section.part", el("h3", t("decided.value")), el("div.card.file", source(result.value))),
    result?.logs.length > 0 && el("section.part", el("h3", t("decided.logs")), logs(result.logs)),
    el("footer.decision", el("div.actions", onward)),
  ];
}

/** What the call changed, with Undo. A call whose record is gone shows nothing here. */
async function files(id, onward) {
  const node = el("section.part");
  async function draw() {
    const call = await get("call", { id }).catch(() => ({}));
    const afterUndo = () => draw().then(() => onward.focus());
    return call.files && fill(node, changes(call, afterUndo));
  }
  return draw();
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
