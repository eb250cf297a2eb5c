// Asks the policy about a command or another tool's call. Nothing runs.

import { post } from "../../api.js";
import { el, fill } from "../../dom.js";
import { t } from "../../messages.js";
import { pulse } from "../../pulse.js";
import { facts, hostText, later, notice, status, toneOf } from "../../ui/blocks.js";
import { field, form, select } from "../../ui/forms.js";
import { table } from "../../ui/lists.js";

const SHELL = "bash";

export function trial() {
  const answer = el("div", { role: "status" });
  const label = el("span", t("policy.command"));
  const text = el("textarea.mono", {
    name: "text",
    rows: 2,
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "git push --force",
    onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      text.form.requestSubmit();
    },
  });
  const oninput = ({ target }) => {
    const isShell = target.value === SHELL;
    fill(label, t(isShell ? "policy.command" : "policy.arguments"));
    text.placeholder = isShell ? "git push --force" : '{"filePath": "notes.md"}';
  };
  const provenances = ["untrusted", "trusted"].map((each) => [each, t(`provenance.${each}`)]);
  return [
    form(
      "form.card.padded",
      (values) =>
        fill(
          answer,
          later(() => explain(values)),
        ),
      field(label, text, t("policy.try_help")),
      el(
        "div.fields",
        field(
          t("policy.tool_or_neuron"),
          el("input.mono", { name: "tool", value: SHELL, required: true, oninput }),
        ),
        field(
          t("column.sender"),
          el("input", { name: "sender", value: pulse.person.sender, required: true }),
        ),
        field(t("policy.provenance"), select("provenance", provenances)),
      ),
      el("div.actions", el("button.primary", t("policy.try"))),
    ),
    answer,
  ];
}

async function explain({ text, tool, sender, provenance }) {
  const args = tool === SHELL ? { command: text } : JSON.parse(text);
  const { decision, steps, neuron } = await post("policy/try", {
    sender,
    request: { tool, args, provenance },
  });
  return [
    notice(
      `${toneOf(decision.effect)}.verdict`,
      el("h2", t(`verdict.${decision.effect}`)),
      el("p", hostText(decision.reason)),
      neuron && el("p.muted", t("policy.as_neuron", { name: neuron })),
      facts([
        [t("policy.if_enforced"), decision.would_block && hostText(decision.would_block.reason)],
        [t("policy.rule"), decision.matched_rule && el("code", decision.matched_rule)],
        [
          t("policy.mode"),
          decision.mode && [
            t(`mode.${decision.mode}`),
            " · ",
            t(decision.enforced ? "policy.enforced" : "policy.not_enforced"),
          ],
        ],
      ]),
    ),
    steps.length > 0 &&
      table(
        [
          [t("policy.check"), (step) => el("code", step.check), "lead"],
          [t("policy.effect"), (step) => step.effect && status("verdict", step.effect)],
          [t("column.detail"), (step) => hostText(step.detail), "wide"],
        ],
        steps,
      ),
  ];
}
