// The catalogue, in the instance's language.

let templates = {};

export let language = "en";

export async function loadMessages() {
  ({ language, messages: templates } = await (await fetch("/console/messages")).json());
  document.documentElement.lang = language;
}

/** A message as a list of parts, so that a value can be an element. */
export const phrase = (key, values = {}) =>
  (templates[key] ?? key)
    .split(/\{(\w+)\}/)
    .map((part, index) => (index % 2 ? values[part] : part));

/** A message as text. */
export const t = (key, values) => phrase(key, values).join("");
