// The result, as a table and, where it has numbers, as a chart.
import { get } from "../api.js";
import { lineChart } from "../charts.js";
import { $, empty, fill, h, meter, table } from "../dom.js";
import { count, plural } from "../format.js";
import { job } from "./state.js";

const MOST_BARS = 50;

function drawChart(box, { columns, numeric, rows }) {
  const measures = columns.map((_, i) => i).filter((i) => i && numeric[i]);
  const values = (i) => rows.map((row) => (row[i] === "" ? null : +row[i]));
  if (rows.length > MOST_BARS && numeric[0] && values(0).every((x, i, xs) => !i || x > xs[i - 1])) {
    lineChart(box, { x: columns[0], labels: measures.map((i) => columns[i]), height: 280 })([0, ...measures].map(values));
    return;
  }
  fill(box, measures.slice(0, 4).map((i) => {
    const shown = values(i).slice(0, MOST_BARS), top = Math.max(...shown.map(Math.abs));
    return h("figure", { class: "bars" },
      h("figcaption", { class: "help" }, columns[i], rows.length > MOST_BARS && `, the first ${MOST_BARS} rows`),
      shown.map((value, row) => [h("span", { class: "name" }, rows[row][0]), meter(Math.abs(value) / top, value < 0 ? "warning" : ""), h("span", null, rows[row][i])]));
  }));
}

export async function showResult() {
  const result = await get(`${job.path}/result/table`), { columns, numeric, rows, total } = result;
  const single = total === 1 && columns.length === 1;
  fill($("#result-table"), single || !total
    ? (rows[0]?.[0] ? h("pre", null, rows[0][0]) : empty("The program returned nothing."))
    : table("Result", columns.map((name, i) => (numeric[i] ? ">" : "\u200b") + name), rows));
  $("#result-count").textContent = single ? "" : rows.length < total ? `The first ${count(rows.length)} of ${plural(total, "row")}` : plural(total, "row");
  const toggle = $("#as-chart"), chart = $("#result-chart");
  toggle.hidden = !numeric.slice(1).some(Boolean);
  toggle.onclick = () => {
    $("#result-table").hidden = chart.hidden;
    chart.hidden = !chart.hidden;
    toggle.textContent = chart.hidden ? "Show as a chart" : "Show as a table";
    if (!chart.children.length) drawChart(chart, result);
  };
}
