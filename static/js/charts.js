// Line charts that follow their box's width and the theme.
import uPlot from "../vendor/uplot/uPlot.esm.js";
import { h } from "./dom.js";
import { clock } from "./format.js";

/** A colour of the style sheet as a canvas needs it, with `light-dark()` resolved. */
export function colour(name) {
  const probe = document.body.appendChild(h("span", { style: { color: `var(--${name})` } }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

export function onThemeChange(redraw) {
  addEventListener("themechange", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

const short = (value) => {
  const size = Math.abs(value);
  return size && (size < 0.001 || size >= 1e6) ? value.toExponential(1) : `${+value.toPrecision(4)}`;
};

/** Returns a function that takes `[xs, ...ys]`. `top` fixes the scale from zero. */
export function lineChart(box, { x, labels, time = false, dates = false, format = short, top, height = 150 }) {
  const axis = { stroke: () => colour("muted"), font: "11px Inter", ticks: { show: false } };
  const grid = { stroke: () => colour("line"), width: 1 };
  const tones = ["accent", "warn", "good", "odd", "bad"];
  const chart = new uPlot({
    width: box.clientWidth || 300,
    height,
    scales: { x: { time: time || dates }, y: top ? { range: (_, low, high) => [0, Math.max(top, high)] } : {} },
    cursor: { y: false },
    axes: [
      { ...axis, grid: { show: false }, size: 26, space: 70, ...(time && { values: (_, xs) => xs.map(clock) }) },
      { ...axis, grid, size: 62, space: 28, values: (_, ys) => ys.map(format) },
    ],
    series: [
      { label: x },
      ...labels.map((label, i) => ({
        label, width: 1.75, dash: i ? [6, 2 * i] : [], spanGaps: !time,
        stroke: () => colour(tones[i % tones.length]),
        value: (_, value) => (value == null ? "–" : format(value)),
      })),
    ],
  }, [[], ...labels.map(() => [])], box);
  new ResizeObserver(() => box.clientWidth && requestAnimationFrame(() => chart.setSize({ width: box.clientWidth, height }))).observe(box);
  onThemeChange(() => chart.redraw(false));
  return (data) => chart.setData(data);
}
