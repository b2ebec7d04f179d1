// The table of attempts, and the dialog of one.
import { get } from "../api.js";
import { $, badge, empty, fill, h, pair, table } from "../dom.js";
import { bytes, clock, count, duration, plural } from "../format.js";
import { job, secondsOf } from "./state.js";

const PAGE = 50;
const ORDERS = {
  started: (a, b) => a.started - b.started,
  slowest: (a, b) => secondsOf(b) - secondsOf(a),
  largest: (a, b) => b.read - a.read,
};
const form = $("#attempt-filters"), dialog = $("#attempt");
let offset = 0;

function matching() {
  const { show, partition, node, order } = Object.fromEntries(new FormData(form));
  return [...job.attempts.values()]
    .filter((attempt) => (job.stage == null || attempt.stage === job.stage)
      && (!show || attempt.state === show || attempt.cause === show)
      && (!partition || attempt.partition === +partition)
      && (!node || attempt.node === node))
    .sort(ORDERS[order]);
}

export function drawAttempts() {
  const option = (value, text) => h("option", { value }, text);
  fill(form.elements.node, option("", "Any node"), [...job.slots.keys()].map((name) => option(name, name)));
  form.elements.stage.value = job.stage ?? "";
  const attempts = matching();
  if (offset >= attempts.length) offset = 0;
  const shown = attempts.slice(offset, offset + PAGE);
  fill($("#attempt-rows"), shown.length
    ? table("Attempts", ["Attempt", "State", "Cause", "Node", "Locality", "Started", ">Time", ">Records in", ">Records out"],
      shown.map((attempt) => [
        h("button", { class: "link mono", "data-attempt": attempt.key }, attempt.key),
        badge(attempt.state),
        attempt.cause === "first" ? h("span", { class: "muted" }, "first") : badge(attempt.cause),
        h("span", { class: "nowrap" }, attempt.node),
        attempt.locality ?? "–", clock(attempt.started), duration(secondsOf(attempt)), count(attempt.read), count(attempt.made),
      ]))
    : empty("No attempt matches."));
  $("#attempt-count").textContent = shown.length ? `${count(offset + 1)}–${count(offset + shown.length)} of ${plural(attempts.length, "attempt")}` : "";
  $("#attempts-back").disabled = offset === 0;
  $("#attempts-on").disabled = offset + PAGE >= attempts.length;
}

form.addEventListener("input", ({ target }) => {
  offset = 0;
  if (target.name === "stage") job.stage = target.value ? +target.value : null;
  drawAttempts();
});
form.addEventListener("submit", (event) => event.preventDefault());
for (const [id, step] of [["#attempts-back", -PAGE], ["#attempts-on", PAGE]]) {
  $(id).addEventListener("click", () => {
    offset += step;
    drawAttempts();
  });
}

function stackOnRequest(attempt) {
  const output = h("div", { role: "status" });
  const show = () => get(`${job.path}/stack`, { attempt }).then(
    ({ text }) => fill(output, h("pre", null, text)),
    ({ message }) => fill(output, h("p", { class: "muted" }, `No stack: ${message}.`)));
  return { show, element: h("div", { class: "stack" }, h("div", null, h("button", { onclick: show }, "Show the current stack")), output) };
}

function open(title, ...children) {
  $("#attempt-title").replaceChildren(...title);
  $("#attempt-body").replaceChildren(...children.flat().filter(Boolean));
  if (!dialog.open) dialog.showModal();
}

export function openDriver() {
  const stack = stackOnRequest();
  open([`The driver on ${job.driver_node}`], stack.element);
  stack.show();
}

export async function openAttempt(key) {
  const id = `${job.id}-${key}`;
  const [attempt, log] = await Promise.all([get(`${job.path}/attempts/${id}`), get(`${job.path}/logs`, { source: id, limit: 1000 })]);
  const { failure } = attempt;
  open([`Attempt ${id} `, badge(attempt.state)],
    failure && h("p", { class: `notice lines ${attempt.state}` }, failure.message),
    h("dl", { class: "pairs" },
      pair("Task", `partition ${attempt.partition} of stage ${attempt.stage}, ${job.stages.get(attempt.stage)?.name ?? ""}`),
      pair("Where", attempt.node + (attempt.slot == null ? "" : `, slot ${attempt.slot + 1}`)),
      pair("Cause", attempt.cause),
      pair("Time", attempt.ended_at && duration((Date.parse(attempt.ended_at) - Date.parse(attempt.started_at)) / 1000)),
      pair("Records", `${count(attempt.records_in)} in, ${count(attempt.records_out)} out`),
      pair("Bytes", `${bytes(attempt.bytes_local)} from its node, ${bytes(attempt.bytes_remote)} from others, ${bytes(attempt.bytes_out)} written, ${bytes(attempt.bytes_spilled)} spilled`),
      pair("Output", attempt.state === "succeeded" && (attempt.accepted ? "accepted" : "no longer counts")),
      pair("Hot key", attempt.hot_key && `${attempt.hot_key[0]}, about ${count(attempt.hot_key[1])} records`),
      pair("Record", failure?.record && h("code", null, failure.record)),
      pair("From", failure?.origin)),
    failure?.traceback && h("pre", null, failure.traceback),
    attempt.state === "running" && stackOnRequest(id).element,
    h("h3", null, "Log"),
    log.items.length ? h("pre", null, log.items.map((chunk) => chunk.text).join("")) : h("p", { class: "muted" }, log.why_empty));
}
