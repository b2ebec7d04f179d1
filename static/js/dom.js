// Elements are built from nodes and never from markup, so users' text stays text.
import { moment } from "./format.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const present = (children) => children.flat(3).filter((child) => child || child === 0);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const h = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Give an element these children. Nodes that are alike stay, with their focus and selection. */
export function fill(element, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((node, index) => {
    const old = element.childNodes[index];
    if (!old) element.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeType === Node.ELEMENT_NODE && old.cloneNode().isEqualNode(node.cloneNode())) {
      fill(old, ...node.childNodes);
    } else old.replaceWith(node);
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

export const badge = (state) => h("span", { class: `badge ${state}` }, state);

/** A term of a list of class `facts`; and one of `pairs`, which is left out if it has no value. */
export const fact = (name, value, more) => h("div", null, h("dt", null, name), h("dd", null, value, more && h("small", null, more)));
export const pair = (name, value) => value && [h("dt", null, name), h("dd", null, value)];

export const meter = (fraction, state = "") =>
  h("span", { class: `meter ${state}`, "aria-hidden": "true" },
    h("span", { style: { width: `${(100 * Math.min(1, fraction || 0)).toFixed(1)}%` } }));

/** A heading that starts with ">" is that of a column of numbers. */
export function table(label, headings, rows) {
  const kind = (index) => ({ class: headings[index].startsWith(">") ? "number" : null });
  return h("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    h("table", null,
      h("thead", null, h("tr", null, headings.map((text, i) => h("th", kind(i), text.replace(/^>/, ""))))),
      h("tbody", null, rows.map((row) => h("tr", null, row.map((cell, i) => h("td", kind(i), cell)))))));
}

export const empty = (...children) => h("p", { class: "empty" }, children);

export function notify(text, kind = "") {
  fill($("#messages"), h("p", { class: `notice ${kind}` }, text[0].toUpperCase() + text.slice(1)));
}

export const report = (error) => notify(error.message, "error");

/** A page or fragment that the server has rendered. */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function localTimes(within) {
  for (const time of $$("time[datetime]", within)) {
    time.title = time.dateTime;
    time.textContent = moment(time.dateTime);
  }
}
