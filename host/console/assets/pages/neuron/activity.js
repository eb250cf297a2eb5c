// A neuron's calls, latency and use of its quotas.

import { get } from "../../api.js";
import { el } from "../../dom.js";
import { bytes, compact, date, duration, number, percent } from "../../format.js";
import { t } from "../../messages.js";
import { empty, facts, status } from "../../ui/blocks.js";
import { columns, meter } from "../../ui/charts.js";
import { effects } from "../../ui/effects.js";
import { chips } from "../../ui/forms.js";

const PERIODS = { hour: 1, day: 24, week: 168, month: 720, all: null };
const seconds = (value) => duration(value * 1000);
const QUOTA_UNITS = {
  wall_time_s: seconds,
  cpu_time_s: seconds,
  ram_mb: (value) => bytes(value * 2 ** 20),
  max_stdout_kb: (value) => bytes(value * 2 ** 10),
  max_write_mb: (value) => bytes(value * 2 ** 20),
};

export async function activity(name, query, { status: { calls } }) {
  if (!calls) return empty(t("stats.no_calls"), t("stats.no_calls_text"));
  const period = Object.hasOwn(PERIODS, query.period) ? query.period : "all";
  const stats = await get("neuron/stats", { name, hours: PERIODS[period] });
  const periods = chips(
    "period",
    Object.keys(PERIODS).map((each) => [each, t(`period.${each}`)]),
    period,
  );
  if (!stats.calls) return [periods, empty(t("list.no_match"), t("stats.quiet_period"))];
  const ofRuns = stats.calls > stats.refused && [charts(stats), quotas(stats)];
  return [periods, figures(stats), el("div.pair", ofRuns, outcomes(stats))];
}

const figures = ({ calls, refused, success_rate, latency }) =>
  el(
    "div.figures",
    facts([
      [t("stats.calls"), number(calls)],
      [t("stats.success"), percent(success_rate)],
      [t("stats.refused"), refused > 0 && number(refused)],
      [t("stats.p50"), latency && duration(latency.p50_ms)],
      [t("stats.p95"), latency && duration(latency.p95_ms)],
    ]),
  );

function charts({ series, bucket_seconds }) {
  const clock =
    bucket_seconds < 86400 ? { hour: "numeric", minute: "2-digit" } : { year: "numeric" };
  const points = (read) =>
    series.map((bucket) => ({
      label: date(bucket.start, { month: "short", day: "numeric", ...clock }),
      ...read(bucket),
    }));
  return [
    columns({
      title: t("stats.runs"),
      series: [
        { label: t("stats.unsuccessful"), tone: "failed" },
        { label: t("outcome.success"), tone: "strong" },
      ],
      points: points(({ calls, successes }) => ({
        values: [calls, successes],
        text: t("stats.calls_reading", { calls: number(calls), failed: number(calls - successes) }),
      })),
      format: compact,
      least: 2,
    }),
    columns({
      title: t("stats.latency"),
      series: [
        { label: t("stats.p95"), tone: "faint" },
        { label: t("stats.p50"), tone: "strong" },
      ],
      points: points(({ latency }) => ({
        values: [latency?.p95_ms ?? 0, latency?.p50_ms ?? 0],
        text:
          latency &&
          t("stats.latency_reading", {
            p50: duration(latency.p50_ms),
            p95: duration(latency.p95_ms),
          }),
      })),
      format: duration,
      least: 0.01,
    }),
  ];
}

function quotas({ quotas }) {
  const row = ({ quota, peak, limit }) => {
    const [label, format] = [t(`quota.${quota}`), QUOTA_UNITS[quota] ?? compact];
    const of = limit === null ? t("quota.unlimited") : t("quota.of", { limit: format(limit) });
    return el(
      "div.gauge",
      el("span", { title: quota }, label),
      el("span", el("strong", format(peak)), " ", el("span.muted", of)),
      limit > 0 && meter(label, peak / limit),
    );
  };
  const limitedFirst = quotas.toSorted((a, b) => (a.limit === null) - (b.limit === null));
  return el("section.card.padded", el("h2", t("quota.title")), limitedFirst.map(row));
}

function outcomes({ outcomes, error_classes, unused_capabilities }) {
  const counts = (tally, label) =>
    Object.entries(tally)
      .sort(([, a], [, b]) => b - a)
      .map(([key, count]) => el("div.gauge", el("span", label(key)), el("span", number(count))));
  const classes = counts(error_classes, (key) => el("code", key));
  return el(
    "section.card.padded",
    el("h2", t("stats.outcomes")),
    counts(outcomes, (key) => status("outcome", key)),
    classes.length > 0 && [
      el("h3", t("stats.error_classes")),
      classes,
      el("a", { href: `${location.pathname}?tab=journal` }, t("stats.why")),
    ],
    unused_capabilities.length > 0 && [el("h3", t("stats.unused")), effects(unused_capabilities)],
  );
}
