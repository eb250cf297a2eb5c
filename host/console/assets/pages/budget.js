// Spending against the caps, and raising them for a while.

import { get, post } from "../api.js";
import { el, fill } from "../dom.js";
import { euros, moment, number } from "../format.js";
import { t } from "../messages.js";
import { beat, onChange, pulse } from "../pulse.js";
import { badge, facts, heading } from "../ui/blocks.js";
import { meter } from "../ui/charts.js";
import { actionButton } from "../ui/dialog.js";
import { field, select } from "../ui/forms.js";

// For each cap, its name in the status and in the policy.
const CAPS = {
  soft: ["soft_cap_eur", "soft_eur"],
  hard: ["hard_cap_eur", "hard_eur"],
  hourly: ["per_hour_cap_eur", "hourly_eur"],
};
const LENGTHS = [
  [1, "hour"],
  [4, "hour"],
  [24, "hour"],
  [3, "day"],
  [7, "day"],
  [30, "day"],
];

export async function budget({ signal }) {
  const [usual] = await Promise.all([get("budget"), beat()]);
  const [raise, spending] = [el("div"), el("div.pair")];
  onChange(
    ({ budget }) => budget.revision,
    () => fill(raise, pulse.budget.override_active && raised(pulse.budget, usual)),
    signal,
  );
  onChange(
    ({ budget }) => budget,
    () => fill(spending, today(pulse.budget), lastHour(pulse.budget)),
    signal,
  );
  const raiseButton = actionButton(t("budget.raise"), () => raising(pulse.budget, usual));
  return [
    heading(t("page.budget"), t("budget.lead"), raiseButton),
    raise,
    spending,
    el("p.muted", t("budget.reported")),
  ];
}

function raised(status, usual) {
  const caps = Object.entries(CAPS).map(([name, [now, normally]]) => [
    t(`budget.${name}`),
    status[now] !== usual[normally] && [
      el("span.muted", euros(usual[normally]), " → "),
      el("strong", euros(status[now])),
    ],
  ]);
  return el(
    "section.notice.warn.raise",
    el("h2", t("budget.raised")),
    el("p.until", t("budget.returns", { time: moment(status.override_expires_at) })),
    facts(caps),
    el(
      "div.actions",
      actionButton(t("budget.end"), {
        content: el("p", t("budget.end_text")),
        act: () => post("budget/end-raise", {}, status.revision),
        done: t("budget.ended"),
      }),
    ),
  );
}

function card(title, spent, cap, mark, verdict, caps) {
  return el(
    "section.card.padded.spending",
    el("div.gauge", el("h2", title), verdict),
    el(
      "p",
      el("strong.amount", euros(spent)),
      " ",
      el("span.muted", t("quota.of", { limit: euros(cap) })),
    ),
    meter(title, cap ? spent / cap : 1, mark),
    facts(
      caps.map(([name, value]) => [
        t(`budget.${name}`),
        [euros(value), el("p.muted", t(`budget.${name}_text`))],
      ]),
    ),
  );
}

function today({ spent_today_eur, soft_cap_eur: soft, hard_cap_eur: hard, soft_hit, hard_hit }) {
  const verdict = hard_hit
    ? badge("bad", t("budget.reached"))
    : soft_hit && badge("warn", t("budget.soft_hit"));
  return card(t("budget.today"), spent_today_eur, hard, hard ? soft / hard : undefined, verdict, [
    ["soft", soft],
    ["hard", hard],
  ]);
}

function lastHour({ rolling_hour_eur, per_hour_cap_eur: cap, hourly_hit }) {
  const verdict = hourly_hit && badge("bad", t("budget.reached"));
  return card(t("period.hour"), rolling_hour_eur, cap, undefined, verdict, [["hourly", cap]]);
}

/** The host reads the amounts, so that a decimal comma means the same in every browser. */
function raising(status, usual) {
  const typed = (value) => number(value, { useGrouping: false, maximumFractionDigits: 6 });
  // Three decimals would look like thousands.
  const clear = (text) => text.replace(/[.,]\d{3}$/, "$&0");
  const amount = ([name, [now, normally]]) =>
    field(
      `${t(`budget.${name}`)} (€)`,
      el("input", {
        name,
        inputmode: "decimal",
        autocomplete: "off",
        placeholder: typed(usual[normally]),
        value: status[now] > usual[normally] && clear(typed(status[now])),
      }),
    );
  const lengths = LENGTHS.map(([count, unit]) => [
    unit === "day" ? count * 24 : count,
    number(count, { style: "unit", unit, unitDisplay: "long" }),
  ]);
  return {
    content: [
      el("p.muted", t("budget.raise_text")),
      el("div.fields", Object.entries(CAPS).map(amount)),
      field(t("budget.for"), select("hours", lengths, 24)),
      field(
        t("column.reason"),
        el("input", { name: "reason", required: true }),
        t("action.reason_help"),
      ),
    ],
    act({ reason, hours, ...amounts }) {
      const given = Object.fromEntries(Object.entries(amounts).filter(([, text]) => text.trim()));
      return post("budget/raise", { ...given, hours: Number(hours), reason }, status.revision);
    },
    done: t("budget.raised"),
  };
}
