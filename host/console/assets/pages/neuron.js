// One neuron: its record, its files and its journal.

import { get } from "../api.js";
import { el } from "../dom.js";
import { ago, bytes } from "../format.js";
import { t } from "../messages.js";
import {
  badge,
  empty,
  facts,
  heading,
  hostText,
  later,
  notice,
  problem,
  prose,
  status,
} from "../ui/blocks.js";
import { callTable } from "../ui/calls.js";
import { file, source } from "../ui/code.js";
import { effects } from "../ui/effects.js";
import { field, filters, select, tabs } from "../ui/forms.js";
import { logPager } from "../ui/lists.js";
import { actions } from "./neuron/actions.js";
import { activity } from "./neuron/activity.js";

const OUTCOMES = [
  "success",
  "error",
  "invalid",
  "denied",
  "approval_required",
  "timeout",
  "quota_exceeded",
];
const TABS = { activity, manifest, source: files, journal };

export async function neuron(name, { query }) {
  const shown = await get("neuron", { name });
  const { state, version, purpose, tags, reason, callable, problem: fault } = shown.status;
  const tab = Object.hasOwn(TABS, query.tab) ? query.tab : "activity";
  return [
    heading(
      [el("span.name", name), " ", el("span.version", version), " ", status("state", state)],
      null,
      actions(shown),
    ),
    el(
      "div.about",
      prose(purpose),
      el(
        "div.tags",
        tags.map((tag) => badge("plain", tag)),
      ),
    ),
    fault
      ? problem(fault)
      : !callable && notice("warn", el("strong", t("neuron.not_callable")), " ", hostText(reason)),
    tabs("neuron", Object.keys(TABS), tab),
    later(() => TABS[tab](name, query, shown)),
  ];
}

async function manifest(name, _, { status: about, manifest, versions }) {
  const { text } = await get("neuron/source", { name, file: "manifest.yaml" });
  const { capabilities = [], may_call = [] } = manifest ?? {};
  const reach = [...capabilities, ...may_call.map((callee) => `tool:${callee}`)];
  return [
    el(
      "div.card.padded",
      facts([
        [
          t("neuron.can"),
          manifest && (reach.length ? effects(reach) : t("neuron.no_capabilities")),
        ],
        [
          t("neuron.signature"),
          about.signature_ok
            ? badge("good", t("neuron.verified"))
            : badge("bad", t("neuron.unverified")),
        ],
        [
          t("column.state"),
          [
            t(`state.${about.state}`),
            " · ",
            ago(about.since),
            el("p.muted", hostText(about.reason)),
          ],
        ],
        [t("neuron.digest"), about.digest && el("code", about.digest)],
        [t("neuron.earlier"), versions.map(({ version }) => version).join(", ")],
        [t("neuron.location"), el("code", about.path)],
      ]),
    ),
    file(el("code", "manifest.yaml"), source(text ?? "")),
  ];
}

async function files(name, query) {
  const shown = await get("neuron/source", { name, file: query.file });
  const names = shown.files.map((each) => [each, each]);
  return [
    filters({ tab: "source" }, field(t("neuron.file"), select("file", names, shown.file))),
    shown.is_cut && notice("warn", t("neuron.file_cut")),
    file(
      [el("code.path", shown.file), el("span.sizes.muted", bytes(shown.bytes))],
      shown.text === null ? el("p.no-text", t("neuron.binary")) : source(shown.text),
    ),
  ];
}

async function journal(name, { outcome, before }) {
  const page = await get("calls", { neuron: name, outcome, before });
  if (!page.rows.length && !outcome) return empty(t("stats.no_calls"), t("stats.no_calls_text"));
  const options = [["", t("list.all")], ...OUTCOMES.map((each) => [each, t(`outcome.${each}`)])];
  return [
    filters({ tab: "journal" }, field(t("column.outcome"), select("outcome", options, outcome))),
    page.rows.length ? callTable(page.rows) : empty(t("list.no_match"), t("list.no_match_text")),
    logPager(page),
  ];
}
