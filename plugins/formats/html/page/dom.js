// These files are joined into one script, in the order that html.cpp gives.
"use strict";

const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Controls and direction overrides are spelt out, as on the terminal. */
function printable(text) {
  return String(text).replace(UNSAFE, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return character === "\r"
      ? "\\r"
      : character < "\x80"
        ? `\\x${hex.padStart(2, "0")}`
        : `\\u${hex.padStart(4, "0")}`;
  });
}

const isShown = (value) => value !== undefined && value !== null && value !== false && value !== "";

/** Every text on the page passes through here, and becomes a text node. */
function fill(parent, ...children) {
  const shown = children.flat(Infinity).filter(isShown);
  parent.replaceChildren(...shown.map((child) => (child instanceof Node ? child : printable(child))));
  return parent;
}

/** `h("td.wide", {title: "x", onclick: f}, ...children)` makes an element. The attributes are optional. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (isShown(value)) element.setAttribute(name, printable(value));
  }
  return fill(element, children);
}

/** Worst first. Besides the verdicts there are a known failure, and a fault that never fired. */
const STATES = {
  failed: { sign: "✕", words: "failed" },
  error: { sign: "!", words: "error" },
  unsupported: { sign: "⊘", words: "unsupported" },
  inconclusive: { sign: "?", words: "inconclusive" },
  known: { sign: "≈", words: "known failure" },
  unfired: { sign: "○", words: "never fired" },
  skipped: { sign: "–", words: "skipped" },
  passed: { sign: "✓", words: "passed" },
};
const STATE_NAMES = Object.keys(STATES);
const severity = (state) => STATE_NAMES.indexOf(state);

const sign = (state) => h(`span.sign.${state}`, { "aria-hidden": "true" }, STATES[state].sign);
const badge = (state, words = STATES[state].words) => h("span.badge", sign(state), words);

const numbers = new Intl.NumberFormat("en");
const plural = (count, thing) => `${numbers.format(count)} ${thing}${count === 1 ? "" : "s"}`;

function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60000)} min ${Math.floor((ms % 60000) / 1000)} s`;
}

/** `pairs` are `[label, content, class?]`; those with no content are left out. */
function facts(pairs) {
  const shown = pairs.filter((pair) => pair && isShown(pair[1]));
  const line = ([label, content, kind]) => h("div", { class: kind }, h("dt", label), h("dd", content));
  return shown.length > 0 && h("dl.facts", shown.map(line));
}

function section(id, title, ...content) {
  return h(
    "section",
    { id, "aria-labelledby": `${id}-title` },
    h("h2", { id: `${id}-title`, tabindex: -1 }, title),
    content,
  );
}

function table(kind, headings, body) {
  return h(
    `table.${kind}`,
    h(
      "thead",
      h(
        "tr",
        headings.map((heading) => h("th", { scope: "col" }, heading)),
      ),
    ),
    body,
  );
}

/** `options` are `[value, words]`. */
function choice(label, options, chosen, choose) {
  const onchange = (event) => choose(options[event.target.selectedIndex][0]);
  const option = ([value, words]) => h("option", { selected: value === chosen }, words);
  return h("label", label, h("select", { onchange }, options.map(option)));
}

/** Renders the first few items into `parent`, and gives a button that adds more. */
function paged(parent, items, size, render) {
  let shown = 0;
  const button = h("button.more");
  const showMore = () => {
    const added = items.slice(shown, shown + size).map(render);
    parent.append(...added);
    shown += added.length;
    const left = items.length - shown;
    button.hidden = left === 0;
    fill(button, left > size ? `Show ${size} more of ${numbers.format(left)}` : `Show ${left} more`);
    return added;
  };
  button.addEventListener("click", () => showMore()[0].querySelector("button")?.focus());
  showMore();
  return button;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
