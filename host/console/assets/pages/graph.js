// The synapses: which neurons call which.

import { address, get } from "../api.js";
import { el, svg, visible } from "../dom.js";
import { ago, number } from "../format.js";
import { neuronAddress, neuronLink } from "../links.js";
import { t } from "../messages.js";
import { empty, heading, toneOf } from "../ui/blocks.js";
import { field, filters, search } from "../ui/forms.js";
import { pager, table } from "../ui/lists.js";
import { NODE_HEIGHT, layOut } from "./graph/layout.js";

export async function graph({ query: { focus, offset } }) {
  const { nodes, page } = await get("graph", { focus, offset });
  const title = heading(t("page.graph"), t("graph.lead"));
  if (!page.total && !focus) return [title, empty(t("graph.none"), t("graph.none_text"))];
  return [
    title,
    filters({}, field(t("graph.focus"), search("focus", focus))),
    page.total
      ? [pager(page), drawing(nodes, page.rows, focus), list(page.rows, nodes)]
      : empty(t("graph.none"), t("graph.none_text")),
  ];
}

const weight = (edge) =>
  number(edge.weight, { minimumFractionDigits: 2, maximumFractionDigits: 2 });

function drawing(nodes, edges, focus) {
  const states = new Map(nodes.map((node) => [node.name, node.state]));
  const parts = layOut(edges).map(({ width, height, boxes, curves }) => {
    const arrows = curves.map(({ edge, path, tip }) =>
      svg(
        "g.synapse",
        { "--weight": edge.weight },
        svg("title", visible(`${edge.from} → ${edge.to}: ${weight(edge)}`)),
        svg("path", { d: path }),
        svg("path.tip", { d: tip }),
      ),
    );
    const light = (name) =>
      arrows.forEach((arrow, at) => {
        const { from, to } = curves[at].edge;
        arrow.classList.toggle("dim", name !== null && from !== name && to !== name);
      });
    const labels = boxes.map((box) => node(box, states.get(box.name), box.name === focus, light));
    return svg(
      "svg",
      { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "--width": `${width}px` },
      arrows,
      labels,
    );
  });
  const key = (tone, label) => el(`span.key.${tone}`, label);
  return el(
    "figure.card.graph",
    el("div.islands", parts),
    el(
      "figcaption.legend",
      ["active", "newborn", "dormant", "quarantined"].map((state) =>
        key(toneOf(state), t(`state.${state}`)),
      ),
      key("tool", t("graph.tool")),
    ),
  );
}

function node({ name, label, x, y, width }, state, isFocus, light) {
  const [on, off] = [() => light(name), () => light(null)];
  return svg(
    `a.node.${state ? toneOf(state) : "tool"}`,
    {
      href: state ? neuronAddress(name) : address("/graph", { focus: name }),
      transform: `translate(${x} ${y})`,
      "aria-current": isFocus && "true",
      onpointerenter: on,
      onfocus: on,
      onpointerleave: off,
      onblur: off,
    },
    svg("title", visible(`${name} · ${t(state ? `state.${state}` : "graph.tool")}`)),
    svg("rect", { width, height: NODE_HEIGHT, rx: state ? 6 : NODE_HEIGHT / 2 }),
    svg("text", { x: width / 2, y: NODE_HEIGHT / 2 }, label),
  );
}

function list(edges, nodes) {
  const named = (name) =>
    nodes.some((node) => node.name === name && node.state)
      ? neuronLink(name)
      : el("span.name", name);
  return table(
    [
      [t("graph.caller"), (edge) => named(edge.from), "lead"],
      [t("graph.callee"), (edge) => named(edge.to)],
      [t("graph.weight"), weight, "numeric"],
      [t("stats.calls"), (edge) => number(edge.uses), "numeric"],
      [t("neurons.last_call"), (edge) => ago(edge.last_used), "numeric"],
    ],
    edges,
  );
}
