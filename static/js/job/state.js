// The job as this page knows it.
import { get } from "../api.js";
import { $ } from "../dom.js";

const page = $("#job").dataset;
const skew = page.now - Date.now() / 1000;

export const job = {
  id: page.id,
  path: `/jobs/${page.id}`,
  state: page.state,
  actions: new Map(),
  stages: new Map(),
  attempts: new Map(),
  events: new Map(),
  slots: new Map(),
  earlier: null,
  summary: { counters: {}, series: {}, findings: [], last_log: null },
  // What the reader has picked.
  stage: null,
  round: null,
};

export const now = () => Date.now() / 1000 + skew;
export const hasEnded = (state = job.state) => !["queued", "running"].includes(state);
export const secondsOf = (attempt) => (attempt.ended ?? now()) - attempt.started;
export const roundOf = (stage) => job.actions.get(stage.action)?.round ?? null;

/** Every write has an abort stage, which is worth showing only if it ran. */
export const shownStages = () =>
  [...job.stages.values()]
    .filter((stage) => stage.name !== "abort" || stage.done || stage.running || stage.failed)
    .sort((a, b) => a.number - b.number);

export function stateOf(stage) {
  const action = job.actions.get(stage.action)?.state;
  if (stage.running) return "running";
  if (stage.done >= stage.partitions) return "succeeded";
  if (stage.failed && ["failed", "aborting"].includes(action)) return "failed";
  if (action === "succeeded" && !stage.waiting) return stage.done ? "succeeded" : "skipped";
  return hasEnded() || ["failed", "cancelled"].includes(action) ? "cancelled" : "waiting";
}

function addAttempt([stage, partition, number, node, slot, state, cause, locality, started, ended, read, made]) {
  const key = `${stage}.${partition}.${number}`;
  // A page of the timeline may be older than an update that overtook it.
  if (state === "running" && job.attempts.get(key)?.ended) return;
  job.attempts.set(key, { key, stage, partition, node, slot, state, cause, locality, started, ended, read, made });
}

export function apply({ job: row, actions = [], stages = [], attempts = [], events = [] }) {
  if (row && (!hasEnded() || hasEnded(row.state))) Object.assign(job, row);
  for (const action of actions) job.actions.set(action.number, action);
  for (const stage of stages) job.stages.set(stage.number, stage);
  for (const event of events) job.events.set(`${event.at} ${event.text}`, event);
  attempts.forEach(addAttempt);
}

export async function loadSnapshot(before) {
  const snapshot = await get(`${job.path}/progress`, { before });
  apply(snapshot);
  job.earlier = snapshot.earlier;
}

export async function loadAttempts(onPage) {
  const nodes = await get("/nodes", { limit: 1000 });
  job.slots = new Map(nodes.items.map((node) => [node.name, node.slots]));
  let cursor;
  do {
    const page = await get(`${job.path}/timeline`, { first_stage: job.earlier, cursor });
    page.items.forEach(addAttempt);
    cursor = page.next;
    onPage();
  } while (cursor);
}
