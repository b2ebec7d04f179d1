// The top of the page: state, totals, the root error, the diagnosis and the series.
import { get } from "../api.js";
import { lineChart } from "../charts.js";
import { $, $$, badge, fact, fill, h, meter, pair } from "../dom.js";
import { bytes, compact, count, duration, sum } from "../format.js";
import { hasEnded, job, now, shownStages, stateOf } from "./state.js";

const TITLES = {
  wait: "Waiting", hot_key: "Hot key", slow_node: "Slow node", uneven: "Uneven partitions",
  straggler: "Slow task", few_partitions: "Idle slots", tiny_tasks: "Tiny tasks", spill: "Spill",
  node_lost: "Node lost", retries: "Retries", driver: "Busy driver",
};

export function drawOverview() {
  const stages = shownStages(), total = (name) => sum(stages, (stage) => stage[name]);
  const done = total("done");
  const tasks = sum(stages, (stage) => (["succeeded", "skipped"].includes(stateOf(stage)) ? stage.done : stage.partitions));
  fill($("#state"), badge(job.state));
  fill($("#facts"),
    fact("Elapsed", job.started_at ? duration((job.ended_at ?? now()) - job.started_at) : "–"),
    fact(job.earlier ? "Latest tasks" : "Tasks", count(done), ` of ${count(tasks)}`),
    fact("Task time", duration(total("seconds"))),
    fact("Records read", compact(total("records_in"))),
    fact("Between nodes", bytes(total("bytes_remote"))),
    fact("Spilled", bytes(total("bytes_spilled"))),
    fact("Reruns", count(total("reruns"))),
    fact("Failures", count(total("failed"))));
  fill($("#progress"), meter(job.state === "succeeded" ? 1 : done / tasks, job.state));
  for (const element of $$("[data-when]")) element.hidden = !element.dataset.when.split(" ").includes(job.state);
  document.title = `${hasEnded() || !tasks ? job.state : `${Math.floor((100 * done) / tasks)}%`} · ${$("#name").textContent} · Shoal`;
}

export function drawFindings() {
  const { findings } = job.summary;
  $("#diagnosis").hidden = !findings.length;
  fill($("#findings"), findings.map(({ kind, text, advice, stage }) =>
    h("li", null,
      h("span", { class: "badge warning" }, TITLES[kind] ?? kind),
      h("p", null, text, " ", h("span", { class: "muted" }, advice), " ",
        stage && h("button", { class: "link", "data-stage": stage }, `See stage ${stage}`)))));
}

export async function showError() {
  const { error } = await get(`${job.path}/diagnosis`);
  fill($("#error"), h("section", { class: "notice error stack" },
    h("h2", { class: "lines" }, error.message),
    h("dl", { class: "pairs" },
      pair("Record", error.record && h("code", null, error.record)),
      pair("From", error.origin),
      pair("At", error.file && `${error.file}, line ${error.line}`),
      pair("Attempt", error.attempt && h("button", { class: "link", "data-attempt": error.attempt.split("-")[1] }, error.attempt)),
      pair("Debug", error.attempt && h("code", null, `shoal replay ${error.attempt}`))),
    error.code.length > 0 && h("pre", { class: "excerpt" }, error.code.map(([number, text]) =>
      h(number === error.line ? "mark" : "span", null, `${number === error.line ? "→" : " "}${`${number}`.padStart(4)}  ${text}`))),
    error.traceback && h("details", error.code.length ? null : { open: "" }, h("summary", null, "Traceback"), h("pre", null, error.traceback))));
}

const plots = new Map();

export function drawSeries() {
  for (const [name, points] of Object.entries(job.summary.series)) {
    if (!plots.has(name)) {
      const box = h("div");
      $("#series").append(h("section", { class: "card" }, h("h2", { class: "wrap" }, name), box));
      plots.set(name, lineChart(box, { x: "round", labels: [name] }));
    }
    plots.get(name)([points.map(([round]) => round), points.map(([, value]) => value)]);
  }
}
