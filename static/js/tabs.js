// Tabs that the arrow keys move through, and that the address remembers.
import { $, $$ } from "./dom.js";

export function tabs(onChange) {
  const all = $$("[role=tab]"), nameOf = (tab) => tab.id.replace("tab-", "");
  const state = { current: null, chosen: all.some((tab) => `#${nameOf(tab)}` === location.hash), show, choose };

  function show(name) {
    state.current = name;
    for (const tab of all) {
      const selected = nameOf(tab) === name;
      tab.setAttribute("aria-selected", selected);
      tab.tabIndex = selected ? 0 : -1;
      $(`#${tab.getAttribute("aria-controls")}`).hidden = !selected;
    }
    onChange();
  }

  function choose(name) {
    state.chosen = true;
    history.replaceState(null, "", `#${name}`);
    show(name);
  }

  for (const tab of all) {
    tab.addEventListener("click", () => choose(nameOf(tab)));
    tab.addEventListener("keydown", ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      const next = step && all.at((all.indexOf(tab) + step) % all.length);
      if (next) (next.focus(), next.click());
    });
  }
  if (state.chosen) show(location.hash.slice(1));
  return state;
}
