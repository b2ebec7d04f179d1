// The stage graph. All rounds but one are folded into a box before it and a box after it.
import { Graph, layout } from "../../vendor/dagre/dagre.esm.js";
import { $, badge, empty, fill, h, meter, svg } from "../dom.js";
import { count, duration, plural, sum } from "../format.js";
import { hasEnded, job, roundOf, shownStages, stateOf } from "./state.js";

const NARROWEST = 216, WIDEST = 360, GAP = 40, HEIGHT = 92, MOST_BOXES = 60;
let drawn = { shape: "" };

function fold(stages) {
  const rounds = [...new Set(stages.map(roundOf))].filter((round) => round != null).sort((a, b) => a - b);
  const open = job.round ?? rounds.at(-1);
  $("#rounds").hidden = rounds.length < 2;
  Object.assign($("#round"), { min: rounds[0] ?? 0, max: rounds.at(-1) ?? 0, value: open ?? 0 });
  $("#round-shown").value = `${open} of ${rounds.at(-1)}`;
  const boxOf = (stage) => {
    const round = roundOf(stage);
    return round == null || round === open ? `${stage.number}` : round < open ? "before" : "after";
  };
  const boxes = [...Map.groupBy(stages, boxOf)];
  // Of a long job, the latest boxes; or those from the chosen stage on.
  const chosen = boxes.findIndex(([id]) => id === `${job.stage}`), last = Math.max(0, boxes.length - MOST_BOXES);
  const first = chosen < 0 ? last : Math.min(chosen, last);
  $("#graph-note").hidden = boxes.length <= MOST_BOXES;
  return { boxes: new Map(boxes.slice(first, first + MOST_BOXES)), boxOf };
}

function edgesOf(boxes, boxOf) {
  const edges = new Map();
  let previous, action;
  for (const [id, stages] of boxes) {
    const parents = stages.flatMap((stage) => stage.parents).map((number) => job.stages.get(number));
    const sources = parents.filter(Boolean).map(boxOf).filter((from) => from !== id && boxes.has(from));
    // A dashed edge keeps actions in their order, where no data does.
    if (stages[0].action !== action?.number) action = { number: stages[0].action, after: previous };
    if (action.after && !sources.some((from) => boxes.get(from)[0].action === action.number)) edges.set(`${action.after} ${id}`, "then");
    for (const from of sources) edges.set(`${from} ${id}`, "data");
    previous = id;
  }
  return edges;
}

function place(boxes, edges) {
  const shape = JSON.stringify([[...boxes.keys()], [...edges]]);
  if (shape === drawn.shape) return drawn.graph;
  const arrange = (width) => {
    const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP, nodesep: 14, edgesep: 8, marginx: 4, marginy: 4 });
    for (const id of boxes.keys()) graph.setNode(id, { width, height: HEIGHT });
    for (const [ends, kind] of edges) graph.setEdge(...ends.split(" "), { kind });
    layout(graph);
    return graph;
  };
  // Boxes widen, for their names, while they all fit.
  let graph = arrange(NARROWEST);
  const { width } = graph.graph(), spare = $("#graph").clientWidth - width;
  if (spare > 0) graph = arrange(Math.min(WIDEST, NARROWEST + Math.floor(spare / Math.round((width + GAP) / (NARROWEST + GAP)))));
  drawn = { shape, graph };
  return graph;
}

function box(id, stages, { x, y, width }) {
  const [stage] = stages, total = (name) => sum(stages, (each) => each[name]);
  const folded = id !== `${stage.number}`, states = stages.map(stateOf);
  const state = ["running", "failed", "waiting"].find((each) => states.includes(each)) ?? states.at(-1);
  const [from, to] = [roundOf(stage), roundOf(stages.at(-1))];
  const name = folded ? plural(stages.length, "stage") : stage.name;
  return h("button", {
    class: `stage ${state} ${folded ? "folded" : ""}`,
    title: stage.waiting ? `${name}: ${stage.waiting}` : name,
    ...(folded ? { "data-round": id === "before" ? to : from } : { "data-stage": id, "aria-pressed": `${job.stage === stage.number}` }),
    style: { left: `${x - width / 2}px`, top: `${y - HEIGHT / 2}px`, width: `${width}px`, height: `${HEIGHT}px` },
  },
  h("span", { class: "between" },
    h("b", null, !folded && h("i", { class: `swatch stage-${stage.number % 4}` }), folded ? (from === to ? `Round ${to}` : `Rounds ${from}–${to}`) : `Stage ${id}`),
    badge(state)),
  h("span", { class: "name" }, name),
  meter(state === "succeeded" ? 1 : total("done") / total("partitions"), state),
  h("span", { class: "between help" },
    h("span", null, `${count(total("done"))} of ${count(total("partitions"))}`,
      total("reruns") > 0 && h("b", { class: "rerun toned" }, ` ↻ ${plural(total("reruns"), "rerun")}`)),
    h("span", null, duration(total("seconds")))));
}

function curve(graph, edge) {
  const [from, to] = [graph.node(edge.v), graph.node(edge.w)], end = { x: to.x - to.width / 2 - 2, y: to.y };
  const points = [{ x: from.x + from.width / 2, y: from.y }, ...graph.edge(edge).points.slice(2, -2), end];
  const bends = points.slice(1).map(({ x, y }, i) => `C${(points[i].x + x) / 2} ${points[i].y} ${(points[i].x + x) / 2} ${y} ${x} ${y}`);
  return svg("path", { class: graph.edge(edge).kind, d: `M${points[0].x} ${points[0].y}${bends.join("")}m-5 -4l5 4l-5 4` });
}

export function drawGraph() {
  const { boxes, boxOf } = fold(shownStages());
  $("#earlier").hidden = !job.earlier;
  if (!boxes.size) return fill($("#graph"), empty(hasEnded() ? "This job ran no action." : "Stages appear when the program runs its first action."));
  const graph = place(boxes, edgesOf(boxes, boxOf)), { width, height } = graph.graph();
  fill($("#graph"), h("div", { class: "drawing", style: { width: `${width}px`, height: `${height}px` } },
    svg("svg", { width, height, "aria-hidden": "true" }, graph.edges().map((edge) => curve(graph, edge))),
    [...boxes].map(([id, stages]) => box(id, stages, graph.node(id)))));
}
