// The tabs for stages, events and counters.
import { $, badge, empty, fill, h, table } from "../dom.js";
import { bytes, clock, compact, count, duration, percent, plural, sum } from "../format.js";
import { job, roundOf, secondsOf, shownStages, stateOf } from "./state.js";

const MOST_ROWS = 300;

function stageRow(stages, attemptsOf) {
  const [stage] = stages, total = (name) => sum(stages, (each) => each[name]), folded = stages.folded;
  const attempts = stages.flatMap((each) => attemptsOf.get(each.number) ?? []);
  const times = Float64Array.from(attempts.filter((attempt) => attempt.state === "succeeded"), secondsOf).sort();
  const quantile = (share) => (times.length ? duration(times[Math.round(share * (times.length - 1))]) : "–");
  const hinted = attempts.filter((attempt) => attempt.locality);
  const read = total("bytes_local") + total("bytes_remote");
  const local = hinted.length ? hinted.filter((attempt) => attempt.locality === "node").length / hinted.length : total("bytes_local") / read;
  return [
    h("div", { class: "stage-name" },
      folded
        ? [h("button", { class: "link", "data-round": roundOf(stage) }, `Round ${roundOf(stage)}`), h("span", { class: "muted" }, ` · ${plural(stages.length, "stage")}`)]
        : [h("button", { class: "link", "data-stage": stage.number }, `Stage ${stage.number}`), ` · ${stage.name}`],
      stage.waiting && h("div", { class: "help" }, `Waiting: ${stage.waiting}`)),
    badge(stateOf(stages.at(-1))),
    `${count(total("done"))} of ${count(total("partitions"))}`,
    duration(total("seconds")), quantile(0.5), quantile(0.95), quantile(1),
    compact(total("records_in")), compact(total("records_out")),
    bytes(read), bytes(total("bytes_out")), total("bytes_spilled") ? bytes(total("bytes_spilled")) : "–",
    Number.isNaN(local) ? "–" : percent(local),
  ];
}

export function drawStages() {
  const stages = shownStages(), attemptsOf = Map.groupBy(job.attempts.values(), (attempt) => attempt.stage);
  const open = job.round ?? stages.map(roundOf).findLast((round) => round != null);
  const keyOf = (stage) => ([null, open].includes(roundOf(stage)) ? stage.number : `round ${roundOf(stage)}`);
  const groups = [...Map.groupBy(stages, keyOf)].map(([key, group]) => Object.assign(group, { folded: key !== group[0].number }));
  const headings = ["Stage", "State", ">Tasks", ">Task time", ">Median", ">95%", ">Longest", ">Records in", ">Records out", ">Read", ">Written", ">Spilled", ">Local"];
  fill($("#panel-stages"),
    groups.length > MOST_ROWS && h("p", { class: "help" }, `The latest ${MOST_ROWS} of ${count(groups.length)}.`),
    groups.length ? table("Stages", headings, groups.slice(-MOST_ROWS).map((group) => stageRow(group, attemptsOf))) : empty("There are no stages."));
}

export function drawEvents() {
  const actions = [...job.actions.values()].filter((action) => action.round == null).slice(-MOST_ROWS);
  const events = [
    { at: job.started_at, text: "the job started" },
    ...job.events.values(),
    ...actions.flatMap(({ number, label, state, started_at, ended_at }) => [
      { at: started_at, text: `action ${number}, ${label}, started` },
      { at: ended_at, text: `action ${number}, ${label}, ${state}`, kind: state },
    ]),
    { at: job.ended_at, text: `the job ${job.state === "cancelled" ? "was " : ""}${job.state}`, kind: job.state },
  ].filter(({ at }) => at).sort((a, b) => a.at - b.at);
  fill($("#panel-events"), events.length
    ? table("Events", ["Time", ">Since the start", "Event"], events.map(({ at, text, kind = "" }) =>
      [clock(at), duration(at - events[0].at), /lost|failed/.test(kind) ? h("b", { class: "failed toned wrap" }, `✕ ${text}`) : h("span", { class: "wrap" }, text)]))
    : empty("Nothing has happened yet."));
}

export function drawCounters() {
  const counters = Object.entries(job.summary.counters);
  fill($("#panel-counters"), counters.length
    ? table("Counters", ["Counter", ">Value"], counters.map(([name, value]) => [h("span", { class: "wrap" }, name), value == null ? "–" : count(value)]))
    : empty("No counters. A task adds to one with ", h("code", null, 'sc.counter("name").add()'), "."));
}
