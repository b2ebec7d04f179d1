// Every attempt, by node and slot. The table of attempts is its equal for the keyboard.
import { colour, onThemeChange } from "../charts.js";
import { $, fill, h } from "../dom.js";
import { duration } from "../format.js";
import { openAttempt } from "./attempts.js";
import { job, now, secondsOf } from "./state.js";

const canvas = $("#timeline"), pen = canvas.getContext("2d"), tip = $("#tip");
const TOP = 20, AXIS = 22, NODE_GAP = 8;
// Each thing that stands out has a sign as well as a colour.
const MARKS = { failed: ["bad", "✕"], lost: ["gone", "⊘"], rerun: ["again", "↻"], retry: ["again", "↻"], speculative: ["odd", "≈"], verify: ["odd", "≈"] };
let view, zoom = null, dragFrom = null, inks;

function readInks() {
  const names = ["text", "muted", "line", "edge", "surface", "sunken", "bad", "gone", "again", "on-pale", "odd", "stage-0", "stage-1", "stage-2", "stage-3"];
  inks = Object.fromEntries(names.map((name) => [name, colour(name)]));
}

/** An attempt's slot is known only from its report; until then it takes its node's slots in turn. */
function lanesOf(attempts) {
  const nodes = new Map();
  for (const attempt of attempts) {
    const node = nodes.get(attempt.node) ?? { name: attempt.node, slots: job.slots.get(attempt.node) ?? 1, turn: 0 };
    node.slots = Math.max(node.slots, (attempt.slot ?? 0) + 1);
    attempt.lane = attempt.slot ?? node.turn++ % node.slots;
    nodes.set(attempt.node, node);
  }
  const sorted = [...nodes.values()].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const lane = Math.max(2, Math.min(26, Math.floor(480 / sorted.reduce((slots, node) => slots + node.slots, 0))));
  let y = TOP;
  for (const node of sorted) {
    node.y = y;
    y += Math.max(12, node.slots * lane) + NODE_GAP;
  }
  return { nodes, lane, height: y + AXIS - NODE_GAP };
}

function drawAxis({ from, to, left, width, height, x }, origin) {
  const rough = ((to - from) * 90) / (width - left), decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  pen.textAlign = "center";
  for (let at = Math.ceil((from - origin) / step) * step; origin + at <= to; at += step) {
    pen.fillStyle = inks.line;
    pen.fillRect(Math.round(x(origin + at)), TOP, 1, height - AXIS - TOP + 4);
    pen.fillStyle = inks.muted;
    const label = step >= 60 ? duration(at) : `${+at.toFixed(6)} s`;
    pen.fillText(label, Math.min(width - 3 * label.length, x(origin + at)), height - 8);
  }
}

function drawBar(attempt, mark) {
  const { nodes, lane, left, x } = view, gap = lane > 6 ? 2 : 0;
  const start = Math.max(left, x(attempt.started)), length = x(attempt.started + secondsOf(attempt)) - start;
  const y = nodes.get(attempt.node).y + attempt.lane * lane, wide = Math.max(mark ? 3 : 1, length > 4 ? length - 1 : length);
  pen.globalAlpha = job.stage != null && job.stage !== attempt.stage ? 0.2 : attempt.state === "running" ? 0.55 : 1;
  pen.fillStyle = inks[mark?.[0] ?? (attempt.state === "cancelled" ? "edge" : `stage-${attempt.stage % 4}`)];
  pen.beginPath();
  pen.roundRect(start, y + gap / 2, wide, lane - gap, wide > 6 ? 3 : 0);
  pen.fill();
  if (mark && lane >= 12) {
    const inside = wide >= 11;
    if (inside) pen.fillStyle = ["gone", "again"].includes(mark[0]) ? inks["on-pale"] : inks.surface;
    pen.fillText(mark[1], inside ? start + wide / 2 : start + wide + 6, y + lane / 2 + 1);
  }
}

function drawLosses({ height, width, x, from, to }) {
  let free = 0;
  pen.fillStyle = inks.bad;
  for (const { kind, at, node } of [...job.events.values()].sort((a, b) => a.at - b.at)) {
    if (kind !== "node_lost" || at < from || at > to) continue;
    for (let y = 4; y < height - AXIS; y += 6) pen.fillRect(x(at), y, 1.5, 3);
    const label = `${node} lost`, size = pen.measureText(label).width, start = x(at) + size + 6 > width ? x(at) - size - 6 : x(at) + 6;
    if (start >= free) pen.fillText(label, start + size / 2, 9);
    free = start + size;
  }
}

export function drawTimeline() {
  const attempts = [...job.attempts.values()];
  $("#timeline-card").hidden = !attempts.length;
  if (!attempts.length) return;
  if (!inks) readInks();
  const first = attempts.reduce((at, attempt) => Math.min(at, attempt.started), Infinity);
  const last = attempts.reduce((at, attempt) => Math.max(at, attempt.ended ?? job.ended_at ?? now()), first + 0.001);
  const [from, to] = zoom ?? [first, last], width = canvas.clientWidth, left = width > 600 ? 84 : 56;
  const x = (at) => left + ((at - from) / (to - from)) * (width - left);
  view = { ...lanesOf(attempts), from, to, left, width, x, attempts };
  Object.assign(canvas, { width: width * devicePixelRatio, height: view.height * devicePixelRatio });
  canvas.style.height = `${view.height}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "500 11.5px Inter, sans-serif", textBaseline: "middle" });
  for (const node of view.nodes.values()) {
    const tall = Math.max(12, node.slots * view.lane);
    pen.fillStyle = inks.sunken;
    pen.fillRect(left, node.y, width - left, tall);
    pen.fillStyle = inks.text;
    pen.fillText(node.name, 0, node.y + tall / 2, left - 8);
  }
  drawAxis(view, first);
  const painted = new Set(), marked = [];
  for (const attempt of attempts) {
    if (attempt.started > to || attempt.started + secondsOf(attempt) < from) continue;
    const mark = MARKS[attempt.state] ?? MARKS[attempt.cause];
    // Of the bars that share a pixel, one is enough.
    if (x(from + secondsOf(attempt)) - left < 1) {
      const pixel = (view.nodes.get(attempt.node).y + attempt.lane * view.lane) * 1e5 + (x(attempt.started) | 0) + (mark ? 0.5 : 0);
      if (painted.has(pixel)) continue;
      painted.add(pixel);
    }
    if (mark) marked.push([attempt, mark]);
    else drawBar(attempt);
  }
  for (const [attempt, mark] of marked) drawBar(attempt, mark);
  pen.globalAlpha = 1;
  drawLosses(view);
  $("#unzoom").hidden = !zoom;
}

const timeAt = (offset) => view.from + ((offset - view.left) / (view.width - view.left)) * (view.to - view.from);

function attemptAt({ offsetX, offsetY }) {
  const { attempts, nodes, lane, x } = view;
  return attempts.findLast((attempt) =>
    x(attempt.started) - 1 <= offsetX && offsetX <= x(attempt.started + secondsOf(attempt)) + 2
    && Math.floor((offsetY - nodes.get(attempt.node).y) / lane) === attempt.lane);
}

canvas.addEventListener("pointerdown", ({ offsetX, pointerId }) => {
  dragFrom = offsetX;
  canvas.setPointerCapture(pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  const attempt = dragFrom == null && attemptAt(event), brush = $("#brush");
  brush.hidden = dragFrom == null;
  Object.assign(brush.style, { left: `${Math.min(dragFrom, event.offsetX)}px`, width: `${Math.abs(dragFrom - event.offsetX)}px` });
  tip.hidden = !attempt;
  if (!attempt) return;
  fill(tip, h("b", null, `Stage ${attempt.stage}, partition ${attempt.partition}`), h("br"),
    [attempt.state, attempt.cause !== "first" && attempt.cause, duration(secondsOf(attempt))].filter(Boolean).join(" · "));
  Object.assign(tip.style, { left: `${Math.min(event.offsetX + 12, view.width - 190)}px`, top: `${event.offsetY + 14}px` });
});
canvas.addEventListener("pointerup", (event) => {
  const ends = [dragFrom ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
  if (ends[1] - ends[0] > 6) {
    zoom = [timeAt(ends[0]), Math.max(timeAt(ends[1]), timeAt(ends[0]) + 0.001)];
    drawTimeline();
  } else if (attemptAt(event)) openAttempt(attemptAt(event).key);
});
for (const end of ["pointerup", "pointercancel", "pointerleave"]) {
  canvas.addEventListener(end, () => {
    dragFrom = null;
    tip.hidden = $("#brush").hidden = true;
  });
}
$("#unzoom").addEventListener("click", () => {
  zoom = null;
  drawTimeline();
});
addEventListener("resize", drawTimeline);
onThemeChange(() => (readInks(), drawTimeline()));
document.fonts.ready.then(drawTimeline);
