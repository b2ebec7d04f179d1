// Keeps #refreshed current by asking for the page again, unless the reader is busy with it.
import { $, parse } from "./dom.js";

async function refresh() {
  const shown = $("#refreshed");
  if (document.hidden || shown.contains(document.activeElement) || !getSelection().isCollapsed) return;
  const fresh = $("#refreshed", parse(await (await fetch(location.href)).text()));
  if (fresh && fresh.innerHTML !== shown.innerHTML) shown.replaceWith(fresh);
}

(function again() {
  setTimeout(() => refresh().catch(() => {}).finally(again), 2000);
})();
