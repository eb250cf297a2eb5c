// The small pieces that every page is made of.

import { el, fill, spaced } from "../dom.js";
import { t } from "../messages.js";

export const heading = (title, lead, ...actions) =>
  el(
    "div.heading",
    el("div", el("h1", title), lead && el("p.muted", lead)),
    el("div.actions", actions),
  );

export const section = (title, ...content) => el("section", el("h2", title), content);

/** `tone` is `good`, `warn`, `bad`, `info` or `plain`. */
export const badge = (tone, text) => el(`span.badge.${tone}`, text);

export const notice = (tone, ...content) => el(`div.notice.${tone}`, content);

export const empty = (title, ...text) => el("div.empty", el("h2", title), el("p.muted", text));

export const prose = (text) => el("p.prose", spaced(text.trim()));

const TONES = {
  good: ["success", "active", "allow", "enforce", "low", "reversible"],
  info: ["newborn", "approval_required"],
  warn: [
    "ask",
    "dry_run",
    "medium",
    "reversible_with_cost",
    "timeout",
    "quota_exceeded",
    "invalid",
  ],
  bad: ["error", "denied", "deny", "quarantined", "off", "high", "irreversible"],
};

export const toneOf = (value) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(value)) ?? "plain";

/** A state, an outcome, a verdict, a mode or a risk, in words and in colour. */
export const status = (kind, value) => badge(toneOf(value), t(`${kind}.${value}`));

/** A message of the host, which quotes in backticks. */
export const hostText = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? el("code", part) : spaced(part)));

export const problem = ({ message, hint }) =>
  el(
    "div.notice.bad.problem",
    { role: "alert" },
    el("p", hostText(message)),
    hint && el("p.muted", hostText(hint)),
  );

/** Labels with their values. Those without a value are left out. */
export const facts = (entries) =>
  el(
    "dl.facts",
    entries.map(([label, value]) => value && el("div", el("dt", label), el("dd", value))),
  );

/** Keys with their values, as a file or an input has them. */
export const pairs = (entries) =>
  el(
    "dl.pairs",
    entries.map(([key, value]) => el("div", el("dt", key), el("dd", value))),
  );

/** A path that wraps after its slashes. */
export const path = (text) =>
  el(
    "code",
    text.split(/(?<=\/)/).map((name) => [name, el("wbr")]),
  );

/** An element that says "loading" until `work` gives its content. */
export function later(work) {
  const slot = el("div.stack", { "aria-busy": "true" }, el("p.loading", t("frame.loading")));
  work()
    .catch(problem)
    .then((content) => (fill(slot, content).ariaBusy = "false"));
  return slot;
}
