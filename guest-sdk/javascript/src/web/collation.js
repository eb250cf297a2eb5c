// `localeCompare` in Unicode's default order, which English uses.
"use strict";

/** The order of base characters. Any other of a kind follows that kind's group, by code point. */
const GROUPS = [
  [/\p{Z}/u, "\t\n\v\f\r "],
  [/\p{P}/u, "_-‐‒–—―,;:!¡?¿.·'‹›\"«»()[]{}‖§¶@*/\\&#%‰†‡•‣‧"],
  [/(?!\p{Sc})\p{S}/u, "`^°©®←→↑↓+±÷×<=>¬|¦~"],
  [/\p{Sc}/u, "¤¢$£¥€"],
  [/[\0-\u03ff]/, "0123456789abcdefghiıjklmnŋopqĸrstŧuvwxyzþ"],
  [/[^]/, "абвгдђеєжзѕиійјклљмнњопрстћуфхцчџшщъыьэюя"],
];
const ORDER = GROUPS.map(([, listed]) => listed).join("");
const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304";
/** Characters that sort as others with an accent, although Unicode does not decompose them. */
const UNSPLIT = {
  ß: "s\u036fs",
  æ: "a\u036fe",
  œ: "o\u036fe",
  ø: "o\u0338",
  ł: "l\u0335",
  đ: "d\u0335",
  ð: "d\u036f",
  ħ: "h\u0335",
  ґ: "г\u036f",
  ...Object.fromEntries(
    ["'‘’‚‛", '"“”„‟'].flatMap(([plain, ...curly]) =>
      curly.map((quote, nth) => [quote, plain + String.fromCharCode(0x36c + nth)]),
    ),
  ),
};
const IGNORED = /(?![\t-\r])[\p{Cc}\p{Cf}\ufe00-\ufe0f]/gu;
const keys = new Map();
const weights = new Map();

function weightOf(character) {
  if (!weights.has(character)) {
    const isListed = ORDER.includes(character);
    const last = isListed ? character : GROUPS.find(([kind]) => kind.test(character))[1].at(-1);
    weights.set(character, String.fromCharCode(ORDER.indexOf(last) + 1) + (isListed ? "\0" : character));
  }
  return weights.get(character);
}

const accentWeight = (accent) => String.fromCharCode(ACCENTS.indexOf(accent) + 1 || accent.charCodeAt(0));

/** Three strings that compare as the letters, the accents and the case of `text` do. */
function sortKey(text, numeric) {
  const padded = numeric ? text.replace(/\d+/g, (digits) => digits.padStart(40, "0")) : text;
  // Russian's short I is a letter of its own.
  const split = padded
    .replace(IGNORED, "")
    .normalize("NFD")
    .replace(/[иИ]\u0306/g, (it) => it.normalize());
  const key = ["", "", ""];
  for (const character of split) {
    const plain = character < "\x80" || /й/i.test(character) ? character : character.normalize("NFKD");
    const small = plain.toLowerCase().replace("ς", "σ");
    // Small letters come first, then their variants such as ligatures, and then capitals.
    const form = plain === "ς" ? 3 : (small === plain ? 0 : 2) + Number(plain !== character);
    for (const part of UNSPLIT[small] ?? small) {
      const isAccent = part >= "\u0300" && part <= "\u036f";
      key[1] += isAccent ? accentWeight(part) : "\0";
      if (isAccent) continue;
      key[0] += weightOf(part);
      key[2] += form;
    }
  }
  return key;
}

function cachedKey(text, numeric) {
  const name = (numeric ? "1" : "0") + text;
  if (keys.size > 50_000) keys.clear();
  if (!keys.has(name)) keys.set(name, sortKey(text, numeric));
  return keys.get(name);
}

/** -1, 0 or 1, for the options `numeric` and `sensitivity`. */
function compare(text, other, options) {
  const [own, others] = [cachedKey(text, options?.numeric), cachedKey(other, options?.numeric)];
  const levels = { base: [0], accent: [0, 1], case: [0, 2] }[options?.sensitivity] ?? [0, 1, 2];
  for (const level of levels) if (own[level] !== others[level]) return own[level] < others[level] ? -1 : 1;
  return 0;
}

module.exports = { compare };
