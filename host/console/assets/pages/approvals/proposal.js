// What a person must know before deciding: who asks, for what, and what would follow.

import { el, fill } from "../../dom.js";
import { moment } from "../../format.js";
import { neuronLink, traceLink } from "../../links.js";
import { phrase, t } from "../../messages.js";
import { now, onBeat } from "../../pulse.js";
import { badge, notice, pairs, prose, status } from "../../ui/blocks.js";
import { file, source } from "../../ui/code.js";
import { effects } from "../../ui/effects.js";
import { inBatches } from "../../ui/lists.js";
import { changes } from "./changes.js";

const URGENT_SECONDS = 60;
// The name of every script that runs once.
const SCRIPT = "_script";

const part = (title, ...content) => el("section.part", el("h3", title), content);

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

export const title = ({ kind, sender, neuron }) =>
  el(
    "h2",
    phrase(`proposal.title.${kind}`, {
      sender: el("span.name", sender),
      name: kind === "install" || neuron === SCRIPT ? el("span.name", neuron) : neuronLink(neuron),
    }),
  );

export function proposal({ proposal, effects_total, reach, input, preview }, signal) {
  const { kind, trace, sender, requests_sent } = proposal;
  return [
    el(
      "header.part",
      title(proposal),
      el(
        "div.tags",
        status("reversibility", proposal.reversibility),
        status("risk", proposal.risk),
        trace && el("span.muted", t("column.trace"), " ", traceLink(trace, sender)),
        el(
          "span.countdown",
          phrase("proposal.time_left", { time: countdown(proposal.expires_at, signal) }),
        ),
      ),
      reach.some((each) => each.as_proposed === false) && notice("warn", t("proposal.outdated")),
      requests_sent.length > 0 && alreadySent(requests_sent),
    ),
    kind === "run" && part(t("proposal.asks"), effects(proposal.effects, effects_total)),
    ["commit", "undo"].includes(kind) && part(t("prompt.changes"), changes(preview)),
    kind !== "install" && preview?.sources && sourceFiles(preview.sources),
    kind === "install"
      ? install(preview, Object.fromEntries(input))
      : el(
          "div.halves",
          reach.length > 0 && part(t("proposal.reach"), inBatches(el("div.stack"), reach, 8, reached)),
          part(
            t("prompt.input"),
            input.length ? el("div.input", pairs(input)) : el("p.muted", t("proposal.no_input")),
          ),
        ),
  ];
}

const alreadySent = (requests) =>
  notice(
    "warn",
    el("strong", t("prompt.already_sent")),
    inBatches(el("ul.effects"), requests, 12, (request) => el("li", el("code", request))),
  );

function reached({ name, version, purpose, capabilities }) {
  if (!version)
    return el("p", el("strong.name", name), " ", el("span.muted", t("proposal.not_a_neuron")));
  return el(
    "div.reached",
    el("p", el("strong.name", name), " ", el("span.muted", version)),
    el("div.purpose", prose(purpose)),
    capabilities.length ? effects(capabilities) : el("p.muted", t("neuron.no_capabilities")),
  );
}

function install({ install, sources }, { purpose }) {
  const { version, previous, added_capabilities, added_callees } = install;
  const gained = [...added_capabilities, ...added_callees.map((name) => `tool:${name}`)];
  return [
    part(
      t(previous ? "proposal.gains" : "proposal.reach"),
      el(
        "p",
        el("strong.name", install.name),
        " ",
        el("span.muted", version),
        " ",
        previous && badge("warn", t("proposal.replaces", { version: previous.version })),
      ),
      el("div.purpose", prose(purpose)),
      gained.length
        ? effects(gained)
        : el("p.muted", t(previous ? "proposal.gains_nothing" : "neuron.no_capabilities")),
    ),
    sourceFiles(sources),
  ];
}

function sourceFiles(sources) {
  const order = (name) => (name === "manifest.yaml" ? 0 : name.startsWith("body.") ? 1 : 2);
  const files = Object.entries(sources).sort(([a], [b]) => order(a) - order(b));
  return part(
    t("neuron.tab.source"),
    files.map(([name, text]) => file(el("code", name), source(text))),
  );
}
