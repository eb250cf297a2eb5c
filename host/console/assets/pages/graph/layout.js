// Places a small directed graph in columns, callers to the left of what they call.

import { visible } from "../../dom.js";

export const NODE_HEIGHT = 28;
const ROW = 42;
const GAP = 64;
const MARGIN = 16;
const CHAR_WIDTH = 7.3;
const MAX_LABEL_CHARS = 32;
const TIP = 7;

/** One drawing for each connected part: `{width, height, boxes, curves}`. */
export const layOut = (edges) => islands(edges).map(draw);

function islands(edges) {
  let found = [];
  for (const edge of edges) {
    const ends = [edge.from, edge.to];
    const touches = (island) =>
      island.some(({ from, to }) => ends.includes(from) || ends.includes(to));
    found = [
      ...found.filter((island) => !touches(island)),
      [...found.filter(touches).flat(), edge],
    ];
  }
  return found.sort((a, b) => b.length - a.length);
}

/** Each name's column: the longest chain of callers above it, not counting cycles. */
function ranks(edges) {
  const [rank, open] = [new Map(), new Set()];
  function of(name) {
    if (open.has(name)) return -1;
    if (!rank.has(name)) {
      open.add(name);
      const callers = edges.filter((edge) => edge.to === name).map((edge) => of(edge.from));
      open.delete(name);
      rank.set(name, Math.max(-1, ...callers) + 1);
    }
    return rank.get(name);
  }
  for (const { from, to } of edges) [to, from].forEach(of);
  return rank;
}

function draw(edges) {
  const columns = [];
  for (const [name, rank] of ranks(edges)) (columns[rank] ??= []).push(box(name));
  // An edge that skips columns gets a lane in each, so that it passes behind no box.
  const boxes = new Map(
    columns.flatMap((column, rank) =>
      column.map((each) => [each.name, Object.assign(each, { rank })]),
    ),
  );
  const routes = edges.map((edge) => {
    const [from, to] = [boxes.get(edge.from), boxes.get(edge.to)];
    const lanes = columns.slice(from.rank + 1, Math.max(to.rank, 0)).map((column) => {
      column.push({ width: 0 });
      return column.at(-1);
    });
    return [from, ...lanes, to];
  });
  const height = arrange(
    columns,
    routes.flatMap((route) => route.slice(1).map((to, at) => [route[at], to])),
  );
  let x = MARGIN;
  for (const column of columns) {
    const width = Math.max(...column.map((each) => each.width));
    for (const each of column) Object.assign(each, { x, width });
    x += width + GAP;
  }
  const curves = edges.map((edge, at) => ({ edge, ...curve(routes[at]) }));
  return { width: x - GAP + MARGIN, height, boxes: [...boxes.values()], curves };
}

function box(name) {
  const whole = visible(name);
  const label = whole.length > MAX_LABEL_CHARS ? `${whole.slice(0, MAX_LABEL_CHARS - 1)}…` : whole;
  return { name, label, width: Math.ceil(label.length * CHAR_WIDTH) + 24 };
}

/** Orders each column by where its neighbours are, which untangles most edges. Gives the height. */
function arrange(columns, links) {
  const room = (each) => (each.name === undefined ? ROW / 3 : ROW);
  const depth = (column) => column.reduce((sum, each) => sum + room(each), 0);
  const height = Math.max(...columns.map(depth)) + 2 * MARGIN;
  function stack(column) {
    let top = (height - depth(column)) / 2;
    for (const each of column) {
      each.y = top + (room(each) - NODE_HEIGHT) / 2;
      top += room(each);
    }
  }
  const pull = (each) => {
    const others = links
      .filter((link) => link.includes(each))
      .map(([from, to]) => (from === each ? to : from));
    return others.reduce((sum, other) => sum + other.y, 0) / others.length;
  };
  columns.forEach(stack);
  for (const column of [...columns, ...columns.toReversed(), ...columns]) {
    const pulls = new Map(column.map((each) => [each, pull(each)]));
    stack(column.sort((a, b) => pulls.get(a) - pulls.get(b)));
  }
  return height;
}

function curve(route) {
  const [from, to] = [route[0], route.at(-1)];
  if (to.rank <= from.rank) return backwards(from, to);
  const middle = (each) => each.y + NODE_HEIGHT / 2;
  const steps = route.slice(1).map((next, at) => {
    const [bend, y] = [next.x - GAP / 2, middle(next)];
    const arrive = `C${bend} ${middle(route[at])} ${bend} ${y}`;
    return next === to
      ? `${arrive} ${next.x - TIP} ${y}`
      : `${arrive} ${next.x} ${y}h${next.width}`;
  });
  return {
    path: `M${from.x + from.width} ${middle(from)}${steps.join("")}`,
    tip: `M${to.x} ${middle(to)}l-${TIP + 1} -4.5v9z`,
  };
}

/** An edge of a cycle arches from the top of one box to the top of the other. */
function backwards(from, to) {
  const [start, end, top] = [
    from.x + from.width * 0.7,
    to.x + to.width * 0.3,
    Math.min(from.y, to.y) - 24,
  ];
  return {
    path: `M${start} ${from.y}C${start} ${top} ${end} ${top} ${end} ${to.y - TIP}`,
    tip: `M${end} ${to.y}l-4.5 -${TIP + 1}h9z`,
  };
}
