// The scopes with their modes, and the rules that hold in one of them.

import { address, get, post } from "../../api.js";
import { el } from "../../dom.js";
import { number } from "../../format.js";
import { t } from "../../messages.js";
import { here } from "../../router.js";
import { badge, empty, facts, notice, pairs, section, status } from "../../ui/blocks.js";
import { actionButton } from "../../ui/dialog.js";
import { effects } from "../../ui/effects.js";
import { inBatches, pager, table } from "../../ui/lists.js";

export async function rules({ scope: name, offset }) {
  const { settings, scope, page, revision } = await get("policy", { scope: name, offset });
  const senders = settings.senders.filter((sender) => sender.scope === scope.name);
  return el(
    "div.scopes",
    el(
      "section.queue",
      el("h2", t("policy.scopes")),
      inBatches(el("ul"), settings.scopes, 50, (each) => scopeRow(each, scope)),
    ),
    el(
      "div.stack",
      scope.escalated && escalated(scope, revision),
      section(
        t("policy.rules_of", { scope: scope.name }),
        page.total ? ruleTable(page.rows) : empty(t("policy.no_rules"), t("policy.no_rules_text")),
        pager(page),
      ),
      section(t("policy.settings"), el("div.card.padded", general(settings, scope, senders))),
    ),
  );
}

const scopeRow = ({ name, chain, mode }, current) =>
  el(
    "li",
    el(
      "a",
      {
        href: here({ scope: name, offset: null }),
        "data-key": `scope-${name}`,
        "aria-current": name === current.name && "true",
      },
      el("strong", name),
      status("mode", mode),
      chain.length > 1 && el("span.muted", t("policy.inherits", { scope: chain[1] })),
    ),
  );

const escalated = ({ name }, revision) =>
  notice(
    "warn",
    el("p", t("policy.escalated")),
    el(
      "div.actions",
      actionButton(t("policy.reset"), {
        content: el("p", t("policy.reset_text", { scope: name })),
        act: () => post("policy/reset-escalation", { scope: name }, revision),
        done: t("policy.was_reset"),
      }),
    ),
  );

/** The leaves of a rule's `match`, as pairs of a dotted key and its values. */
function conditions(value, key = "") {
  if (value?.constructor !== Object)
    return value === null || value.length === 0 ? [] : [[key, [value].flat()]];
  return Object.entries(value).flatMap(([inner, each]) =>
    conditions(each, key ? `${key}.${inner}` : inner),
  );
}

function matches(rule) {
  const all = conditions(rule.match).map(([key, values]) => [key, values.join(", ")]);
  return [pairs(all), rule.reason && el("p.muted", rule.reason)];
}

const ruleTable = (rules) =>
  table(
    [
      [
        t("policy.rule"),
        (rule) =>
          el("a.name", { href: address("/policy", { tab: "edit", line: rule.line }) }, rule.id),
        "lead",
      ],
      [
        t("policy.effect"),
        (rule) =>
          el(
            "div.tags",
            status("verdict", rule.effect),
            rule.locked && badge("plain", t("policy.locked")),
          ),
      ],
      [t("policy.matches"), matches, "wide"],
      [t("policy.scope"), (rule) => el("span.name", rule.scope)],
    ],
    rules,
  );

function general({ autonomy, default_effect, green, forbidden, rates }, { mode }, senders) {
  const list = (items, draw) =>
    items.length > 0 && inBatches(el("ul.effects"), items, 12, (each) => el("li", draw(each)));
  const rate = ([key, limit]) =>
    t(`policy.rate.${key}`, { limit: limit === null ? "∞" : number(limit) });
  return facts([
    [t("policy.mode"), [status("mode", mode), el("p.muted", t(`mode.${mode}_text`))]],
    [
      t("policy.senders"),
      list(senders, (each) => [
        el("span.name", each.name),
        " ",
        badge("plain", t(`autonomy.${each.autonomy}`)),
      ]),
    ],
    [t("policy.autonomy"), t(`autonomy.${autonomy}`)],
    [t("policy.default_effect"), status("verdict", default_effect)],
    [t("policy.green"), green.length > 0 && effects(green)],
    [t("policy.forbidden"), list(forbidden, (path) => el("code", path))],
    [t("policy.rates"), list(Object.entries(rates), rate)],
  ]);
}
