// Column charts and meters. They are laid out by CSS, so their text stays sharp at any width.

import { el, fill } from "../dom.js";

/** A bar filled to `share`, which warns as it nears the end. `mark` is a lesser limit on it. */
export function meter(label, share, mark) {
  const tone = share >= 1 ? "bad" : share >= (mark ?? 0.8) ? "warn" : "good";
  const filled = Math.min(1, share);
  return el(
    `div.meter.${tone}`,
    { role: "meter", "aria-label": label, "aria-valuenow": Math.round(filled * 100) },
    share > 0 && el("span.level", { "--share": filled }),
    mark < 1 && el("span.mark", { "--share": mark }),
  );
}

/** The next number up whose half is round too. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((factor) => factor * unit >= value) * unit;
}

/**
 * `series` are `{label, tone}`, from back to front. Each point is `{label, values, text}`, with one
 * value a series, drawn from the baseline; its `text` shows under the pointer or the arrow keys.
 */
export function columns({ title, series, points, format, least }) {
  const top = ceiling(Math.max(least, ...points.flatMap((point) => point.values)));
  const reading = el("p.reading", { "aria-live": "polite" });
  let current = points.length;
  function select(index) {
    current = index;
    bars.forEach((bar, at) => bar.classList.toggle("current", at === index));
    fill(reading, points[index] && [el("strong", points[index].label), " ", points[index].text]);
  }
  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) select(Math.min(points.length - 1, Math.max(0, current + step)));
  }
  const bars = points.map(({ values }, index) =>
    el(
      "div.column",
      { onpointerenter: () => select(index) },
      values.map(
        (value, at) => value > 0 && el(`span.${series[at].tone}`, { "--share": value / top }),
      ),
    ),
  );
  const plot = el(
    "div.plot",
    {
      tabindex: 0,
      role: "group",
      "aria-label": title,
      onkeydown,
      onfocus: () => select(Math.min(current, points.length - 1)),
      onpointerleave: ({ pointerType }) => pointerType === "mouse" && select(points.length),
    },
    bars,
  );
  const legend = series.map(({ label, tone }) => el(`span.key.${tone}`, label)).reverse();
  return el(
    "figure.card.chart",
    el("figcaption", el("h2", title), el("div.legend", legend)),
    el(
      "div.y-axis",
      [top, top / 2, 0].map((value) => el("span", format(value))),
    ),
    plot,
    el("div.x-axis", el("span", points[0].label), el("span", points.at(-1).label)),
    reading,
  );
}
