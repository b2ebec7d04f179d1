// What the driver and the tasks print, followed as it comes.
import { get } from "../api.js";
import { $, h } from "../dom.js";
import { job } from "./state.js";

// The page holds about this many characters; earlier ones make way.
const KEPT = 1_000_000;
const view = $("#log");
let cursor = 0, size = 0, busy = false;

function append(chunk) {
  const task = chunk.source.split("-")[1];
  view.append(h("div", { class: task ? "task" : "driver" },
    task ? h("button", { class: "link", "data-attempt": task }, task) : h("span", { class: "muted" }, "driver"),
    h("span", null, chunk.text)));
  size += chunk.text.length + 200;
  while (size > KEPT && view.children.length > 1) {
    size -= view.firstChild.lastChild.textContent.length + 200;
    view.firstChild.remove();
    $("#log-cut").hidden = false;
  }
}

export async function drawLogs() {
  $("#no-log").textContent = job.summary.no_log ?? "";
  if (busy) return;
  busy = true;
  try {
    while (cursor < job.summary.last_log) {
      const { items } = await get(`${job.path}/logs`, { cursor, limit: 500 });
      const following = view.scrollTop + view.clientHeight >= view.scrollHeight - 24;
      items.filter((chunk) => chunk.text).forEach(append);
      cursor = items.at(-1)?.id ?? Infinity;
      view.hidden = false;
      $("#no-log").hidden = true;
      if (following) view.scrollTop = view.scrollHeight;
    }
  } finally {
    busy = false;
  }
}

$("#log-source").addEventListener("change", ({ target }) => (view.dataset.only = target.value));
