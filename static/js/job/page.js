// A job's page: the same while it runs and after it has ended.
import { api } from "../api.js";
import { $, notify, report } from "../dom.js";
import { follow, paced } from "../live.js";
import { tabs } from "../tabs.js";
import { drawAttempts, openAttempt, openDriver } from "./attempts.js";
import { drawGraph } from "./graph.js";
import { drawLogs } from "./logs.js";
import { drawFindings, drawOverview, drawSeries, showError } from "./overview.js";
import { showResult } from "./result.js";
import { apply, hasEnded, job, loadAttempts, loadSnapshot, roundOf } from "./state.js";
import { drawCounters, drawEvents, drawStages } from "./tables.js";
import { drawTimeline } from "./timeline.js";

const PANELS = { stages: drawStages, attempts: drawAttempts, logs: drawLogs, events: drawEvents, counters: drawCounters };
// Their cost grows with the attempts, so each is paced apart from the figures at the top.
const parts = [paced(() => (drawOverview(), drawGraph())), paced(drawTimeline), paced(() => PANELS[panels.current]?.())];
const panels = tabs(parts[2]);
let endShown = false;

function draw() {
  parts.forEach((part) => part());
  if (endShown || !hasEnded()) return;
  endShown = true;
  if (job.state === "failed") showError().catch(report);
  if (job.state === "succeeded") showResult().catch(report);
  if (job.state === "succeeded" && !panels.chosen && $("#job").dataset.returns) panels.show("result");
}

async function load(before) {
  await loadSnapshot(before);
  draw();
  // The page is usable before its attempts have come.
  loadAttempts(draw).catch(report);
}

if (!panels.chosen) panels.show("stages");
follow(`/ws${job.path}/`, {
  load,
  update: (message) => (apply(message), draw()),
  summary(message) {
    job.summary = message;
    drawFindings();
    drawSeries();
    draw();
  },
  finished: () => hasEnded() && hasEnded(job.summary.state ?? "running"),
});
setInterval(() => hasEnded() || draw(), 250);

document.addEventListener("click", ({ target }) => {
  const { attempt, stage, round } = target.closest("[data-attempt], [data-stage], [data-round]")?.dataset ?? {};
  if (attempt) openAttempt(attempt).catch(report);
  if (round) job.round = +round;
  if (stage) {
    job.stage = job.stage === +stage && target.closest("#graph") ? null : +stage;
    if (job.stages.has(job.stage)) job.round = roundOf(job.stages.get(job.stage)) ?? job.round;
    panels.choose("attempts");
    if (!target.closest("#graph")) $("#tab-attempts").focus();
  }
  draw();
});
$("#attempt-filters").addEventListener("input", draw);
$("#round").addEventListener("input", ({ target }) => {
  job.round = target.value === target.max ? null : +target.value;
  draw();
});
$("#earlier").addEventListener("click", () => load(job.earlier).catch(report));
$("#driver-stack")?.addEventListener("click", openDriver);

// Kills the node that holds most of the job's work, and spares the driver's if it can.
$("#kill")?.addEventListener("click", () => {
  const held = Map.groupBy(job.attempts.values(), (attempt) => attempt.node);
  const worth = (node) => (node === job.driver_node ? 0 : held.get(node).length);
  const [node = job.driver_node] = [...held.keys()].sort((a, b) => worth(b) - worth(a));
  api("POST", `/nodes/${node}/kill`).then(() => notify(`Killed ${node}. Watch its tasks run again.`, "info"), report);
});
