// The five answers.

import { post } from "../../api.js";
import { el, fill } from "../../dom.js";
import { phrase, t } from "../../messages.js";
import { pulse } from "../../pulse.js";
import { problem } from "../../ui/blocks.js";
import { dialog } from "../../ui/dialog.js";
import { effects } from "../../ui/effects.js";

// A click that was meant for whatever was here before must not answer.
const ARMED_AFTER_MS = 700;

export function decision({ proposal, effects_total, offers_grant }, { onSending, onDecided }) {
  const { id, sender, neuron } = proposal;
  const names = () => ({ sender: el("strong.name", sender), name: el("strong.name", neuron) });
  const report = el("div", { role: "status" });

  async function send(answer) {
    onSending(true);
    buttons.disabled = true;
    fill(report, el("p.loading", t("decision.sending")));
    try {
      onDecided(answer, await post("answer", { id, sender, answer }));
    } catch (error) {
      onSending(false);
      buttons.disabled = false;
      fill(report, problem(error));
    }
  }

  // An answer that outlasts this call says what it covers first.
  async function confirm(answer, tone) {
    const label = t(`choice.${answer}`);
    const content = [
      el("p", phrase(`decision.${answer}`, names())),
      effects(proposal.effects, effects_total),
    ];
    if (await dialog({ title: label, content, confirm: label, tone, act: () => true }))
      await send(answer);
  }

  const buttons = el(
    "fieldset.answers",
    { disabled: true, "aria-label": t("prompt.title") },
    el("button.primary", { onclick: () => send("once") }, t("choice.approve")),
    el("button", { onclick: () => send("reject") }, t("choice.reject")),
    offers_grant && el("button.quiet", { onclick: () => confirm("batch") }, t("choice.batch")),
    offers_grant && el("button.quiet", { onclick: () => confirm("always") }, t("choice.always")),
    el("button.quiet.refusing", { onclick: () => confirm("never", "danger") }, t("choice.never")),
  );
  setTimeout(() => (buttons.disabled = false), ARMED_AFTER_MS);
  const forAnother = sender !== pulse.person.sender;
  return el(
    "footer.decision",
    report,
    forAnother && el("p.muted", phrase("decision.for_another", names())),
    buttons,
  );
}
