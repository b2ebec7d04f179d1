// A query's rows, a chart of them, and its plan.
import { lineChart } from "../charts.js";
import { fill, h, meter, table } from "../dom.js";

const NUMBER = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$/;
const MOMENT = /^(DATE|TIMESTAMP( WITH TIME ZONE)?)$/;
const BARS = 50;

const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
const cell = (value) => (value === null ? h("span", { class: "muted" }, "NULL") : text(value));
const card = (id, heading, ...children) =>
  h("section", { class: "card stack", id }, h("h2", null, heading), children);

function rowsCard({ columns, rows, more }) {
  const count = `${more ? "The first " : ""}${rows.length.toLocaleString()} ${rows.length === 1 ? "row" : "rows"}`;
  const headings = columns.map(([name, type]) => (NUMBER.test(type) ? `>${name}` : ` ${name}`));
  return card("rows", count, table("Result", headings, rows.map((row) => row.map(cell))));
}

function drawBars(box, points) {
  const shown = points.slice(0, BARS), largest = Math.max(...shown.map(([, y]) => Math.abs(y) || 0));
  box.append(
    h("div", { class: "bars" }, shown.map(([x, y]) => [
      h("span", { class: "clipped" }, cell(x)), meter(Math.abs(y) / largest, y < 0 ? "failed" : ""), h("span", null, cell(y)),
    ])),
    h("p", { class: "help" }, points.length > BARS && `The first ${BARS} rows.`));
}

function drawLine(box, points, [x, type], y) {
  const time = MOMENT.test(type);
  const at = (value) => (time ? Date.parse(value.length > 10 ? value : `${value}T00:00`) / 1000 : Number(value));
  const sorted = points.filter((point) => !point.includes(null)).map((point) => [at(point[0]), Number(point[1])])
    .filter((point) => point.every(Number.isFinite)).sort((one, other) => one[0] - other[0]);
  lineChart(box, { x, labels: [y], dates: time, height: 240 })([0, 1].map((i) => sorted.map((point) => point[i])));
}

function chartCard({ columns, rows }) {
  const all = [...columns.keys()], numbers = all.filter((i) => NUMBER.test(columns[i][1]));
  if (!numbers.length || !rows.length) return { card: null, draw() {} };
  const choice = (label, indexes, chosen) => h("select", { "aria-label": label, onchange: draw },
    indexes.map((i) => h("option", { value: i, selected: i === chosen }, columns[i][0])));
  const x = choice("Labels", all, 0), y = choice("Values", numbers, numbers.at(-1)), box = h("div");
  function draw() {
    const points = rows.map((row) => [row[x.value], row[y.value]]), type = columns[x.value][1];
    const fresh = h("div", { class: "stack" });
    box.replaceChildren(fresh);
    if (rows.length > 1 && (NUMBER.test(type) || MOMENT.test(type))) {
      drawLine(fresh, points, columns[x.value], columns[y.value][0]);
    } else drawBars(fresh, points);
  }
  return { card: card("chart", "Chart", h("div", { class: "row" }, y, "by", x), box), draw };
}

export function showAnswer(box, result) {
  const chart = chartCard(result), plan = h("pre", { class: "lines wrap" }, result.plan.join("\n"));
  box.replaceChildren();
  fill(box, result.columns.length > 0 && rowsCard(result), chart.card, card("plan", "Plan", plan));
  chart.draw();
}
