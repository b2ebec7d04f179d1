// A list that the server renders, fetched again when a job changes state or a filter does.
import { $, fill, localTimes, parse } from "./dom.js";
import { follow, paced } from "./live.js";

let latest = 0;

async function refresh() {
  const turn = ++latest, response = await fetch(location.href);
  const fresh = $("#list", parse(await response.text()));
  if (!fresh) return location.reload();
  localTimes(fresh);
  if (turn === latest) fill($("#list"), ...fresh.childNodes);
}

const quietly = () => refresh().catch(() => {});
const soon = paced(quietly, 1000), typed = paced(quietly, 150);
follow("/ws/cluster/", { load: refresh, update: ({ jobs }) => jobs && soon() });
// The times of running jobs, and the reasons of waiting ones, change without news.
setInterval(() => $("#list .badge:is(.running, .queued, .waiting)") && soon(), 10_000);

$("#filters")?.addEventListener("input", ({ currentTarget }) => {
  const query = new URLSearchParams([...new FormData(currentTarget)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  typed();
});
