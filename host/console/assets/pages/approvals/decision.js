// The answers that the host offers.

import { post } from "../../api.js";
import { el, fill } from "../../dom.js";
import { phrase, t } from "../../messages.js";
import { pulse } from "../../pulse.js";
import { problem } from "../../ui/blocks.js";
import { dialog } from "../../ui/dialog.js";

// A click that was meant for whatever was here before must not answer.
const ARMED_AFTER_MS = 700;

export function decision(review, { onSending, onDecided, onChanged }) {
  const { proposal, version, hidden, offers } = review;
  const { id, sender } = proposal;
  const who = () => ({ sender: el("strong.name", sender) });
  const report = el("div", { role: "status" });

  async function send(answer, unseen) {
    onSending(true);
    buttons.disabled = true;
    fill(report, el("p.loading", t("decision.sending")));
    try {
      onDecided(answer, await post("answer", { id, sender, answer, version, unseen }));
    } catch (error) {
      onSending(false);
      buttons.disabled = false;
      fill(report, problem(error));
      if (error.class === "conflict") onChanged();
    }
  }

  // An answer that outlasts this call, or that covers something unseen, says so first.
  async function choose({ answer, label, detail, needs_confirming: unseen }) {
    const content = [
      detail && el("p", detail),
      unseen && unseenWarning(hidden),
    ].filter(Boolean);
    const asking = {
      title: label,
      content,
      confirm: unseen ? t("choice.unseen") : label,
      tone: unseen || answer === "never" ? "danger" : "primary",
      act: () => true,
    };
    if (!content.length || (await dialog(asking))) await send(answer, unseen);
  }

  const button = (selector) => (offer) => el(selector, { onclick: () => choose(offer) }, offer.label);
  const only = (answer) => offers.filter((offer) => offer.answer === answer);
  const lasting = offers.filter(({ answer }) => !["once", "reject"].includes(answer));
  const quiet = (offer) => button(`button.quiet${offer.answer === "never" ? ".refusing" : ""}`)(offer);
  const rest = lasting.filter((offer) => !offer.is_primary).map(quiet);
  const more = el("button.quiet", { onclick: () => more.replaceWith(...rest) }, t("choice.more"));
  const buttons = el(
    "fieldset.answers",
    { disabled: true, "aria-label": t("prompt.title") },
    only("once").map(button("button.primary")),
    only("reject").map(button("button")),
    lasting.filter((offer) => offer.is_primary).map(quiet),
    rest.length > 1 ? more : rest,
  );
  setTimeout(() => (buttons.disabled = false), ARMED_AFTER_MS);
  const forAnother = sender !== pulse.person.sender;
  return el(
    "footer.decision",
    report,
    forAnother && el("p.muted", phrase("decision.for_another", who())),
    buttons,
  );
}

const unseenWarning = (hidden) =>
  el(
    "div.notice.warn",
    el("strong", t("unseen.title")),
    el(
      "ul",
      hidden.map((each) => el("li", each)),
    ),
  );
