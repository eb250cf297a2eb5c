// Builds every element. A string can only become a text node, and its hidden characters show.

// Controls, line separators, and Unicode's default-ignorable code points.
const HIDDEN = /([\p{Cc}\p{Default_Ignorable_Code_Point}\u2028\u2029\ufff9-\ufffb]+)/u;
const SHORT_ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
// Past this many marks in one string, the rest is escaped but not highlighted.
const MAX_MARKS = 200;

const escape = (run) =>
  Array.from(run, (c) => SHORT_ESCAPES[c] ?? `\\u{${c.codePointAt(0).toString(16)}}`).join("");

/** The text with its hidden characters escaped. */
export const visible = (text) =>
  text
    .split(HIDDEN)
    .map((part, index) => (index % 2 ? escape(part) : part))
    .join("");

function appendText(parent, text) {
  const parts = text.split(HIDDEN);
  const rest = parts.splice(2 * MAX_MARKS + 1).join("");
  parts.forEach((part, index) => {
    parent.append(index % 2 ? el("span.escape", escape(part)) : part);
  });
  if (rest) parent.append(visible(rest));
}

/** Appends nodes, strings and arrays of them. `false`, `null` and `undefined` add nothing. */
export function append(parent, ...children) {
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) parent.append(child);
    else if (child || child === 0) appendText(parent, String(child));
  }
  return parent;
}

/** Replaces all that an element holds. */
export function fill(parent, ...children) {
  parent.replaceChildren();
  return append(parent, children);
}

function build(create, selector, [first, ...rest]) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  node.classList.add(...classes);
  if (first?.constructor !== Object) return append(node, first, rest);
  append(node, rest);
  for (const [name, value] of Object.entries(first)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name === "value") node.value = value;
    else node.setAttribute(name, value === true ? "" : visible(String(value)));
  }
  return node;
}

/** `el("a.quiet", {href}, "text")`: a tag with classes, optional attributes, and children. */
export const el = (selector, ...rest) =>
  build((tag) => document.createElement(tag), selector, rest);

/** As `el`, for SVG. */
export const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

/** Text that keeps its line feeds and tabs. */
export const spaced = (text) =>
  text.split(/([\n\t]+)/).map((part, index) => (index % 2 ? new Text(part) : part));
