// What a person must know before deciding: who asks, for what, and what would follow.

import { el, fill } from "../../dom.js";
import { moment } from "../../format.js";
import { neuronLink, traceLink } from "../../links.js";
import { phrase, t } from "../../messages.js";
import { now, onBeat } from "../../pulse.js";
import { badge, notice, prose } from "../../ui/blocks.js";
import { attempt } from "../../ui/dialog.js";
import { effects } from "../../ui/effects.js";
import { inBatches } from "../../ui/lists.js";
import { sections } from "./sections.js";

const URGENT_SECONDS = 60;
const LONG_TITLE_CHARS = 80;

export function countdown(expiresAt, signal) {
  const node = el("time.clock", {
    datetime: expiresAt,
    title: t("prompt.expires", { time: moment(expiresAt) }),
  });
  onBeat(() => {
    const left = Math.max(0, Math.round((new Date(expiresAt) - now()) / 1000));
    fill(node, `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
    node.classList.toggle("urgent", left < URGENT_SECONDS);
  }, signal);
  return node;
}

export const title = (text) => el(text.length > LONG_TITLE_CHARS ? "h2.long" : "h2", text);

/** `showWhole` replaces the review by one that masks and cuts nothing. */
export function proposal(review, showWhole, signal) {
  const { proposal, display, reach, has_more } = review;
  const { trace, sender } = proposal;
  return [
    el(
      "header.part",
      title(display.title),
      el(
        "div.tags",
        display.stakes.map(({ tone, text }) => badge(tone, text)),
        trace && el("span.muted", t("column.trace"), " ", traceLink(trace, sender)),
        el(
          "span.countdown",
          phrase("proposal.time_left", { time: countdown(proposal.expires_at, signal) }),
        ),
      ),
      reach.some((each) => each.as_proposed === false) && notice("warn", t("proposal.outdated")),
      display.summary.length > 0 && el("div.summary", display.summary.map(line)),
      has_more && el("div", el("button", { onclick: attempt(showWhole) }, t("choice.whole"))),
    ),
    sections(review),
    reach.length > 0 &&
      el(
        "section.part",
        el("h3", t("proposal.reach")),
        inBatches(el("div.stack"), reach, 8, reached),
      ),
  ];
}

const line = ({ tone, label, text }) =>
  label
    ? el("p.tally", el("span", badge(tone, label)), el("span", text))
    : el(tone === "plain" ? "p.muted" : `p.notice.${tone}`, text);

function reached({ name, version, purpose, capabilities }) {
  if (!version)
    return el("p", el("strong.name", name), " ", el("span.muted", t("proposal.not_a_neuron")));
  return el(
    "div.reached",
    el("p", el("strong.name", neuronLink(name)), " ", el("span.muted", version)),
    el("div.purpose", prose(purpose)),
    capabilities.length ? effects(capabilities) : el("p.muted", t("neuron.no_capabilities")),
  );
}
