// The cluster's page.
import { get } from "./api.js";
import { lineChart } from "./charts.js";
import { $, badge, empty, fact, fill, h, meter, table } from "./dom.js";
import { bytes, count, moment, plural, sum } from "./format.js";
import { follow, paced } from "./live.js";

const { admin, demo } = $("#racks").dataset;
const gauge = (text, share) => h("div", { class: "gauge" }, text, meter(share, share > 0.9 ? "warning" : ""));
const charts = {};

function controls({ name, state }) {
  const button = (verb, text, kind = "") =>
    h("button", { class: `small ${kind}`, "data-call": `POST /nodes/${name}/${verb}`, "aria-label": `${text} ${name}` }, text);
  return [
    demo && state === "up" && button("kill", "Kill", "danger"), " ",
    state === "up" && button("drain", "Drain"),
    ["draining", "drained", "quarantined"].includes(state) && button("resume", "Resume"),
  ];
}

function nodeRow(node) {
  const { usage } = node;
  return [
    h("b", { class: "nowrap" }, node.name),
    [badge(node.state), node.reason && h("div", { class: "help" }, node.reason)],
    gauge(`${Math.min(node.running, node.slots)} of ${node.slots} busy`, node.running / node.slots),
    usage ? gauge(`${usage.cpu.toFixed(1)} cores`, usage.cpu / node.slots) : "–",
    usage ? gauge(`${bytes(usage.memory)} of ${bytes(node.memory)}`, usage.memory / node.memory) : "–",
    usage ? gauge(`${bytes(usage.disk_used)} of ${bytes(usage.disk_total)}`, usage.disk_used / usage.disk_total) : "–",
    ...(admin ? [controls(node)] : []),
  ];
}

function drawNodes({ nodes, jobs, leader }) {
  const up = nodes.filter((node) => node.state === "up");
  fill($("#facts"),
    fact("Nodes up", count(up.length), ` of ${nodes.length}`),
    fact("Slots busy", count(sum(up, (node) => Math.min(node.running, node.slots))), ` of ${sum(up, (node) => node.slots)}`),
    fact("Memory", bytes(sum(up, (node) => node.memory))),
    fact("Jobs running", count(jobs.running)),
    fact("Jobs queued", count(jobs.queued)),
    fact("Coordinator", badge(leader ? "up" : "lost")));
  const racks = [...Map.groupBy(nodes, (node) => node.rack)].sort();
  fill($("#racks"), racks.map(([rack, members]) => h("section", { class: "card rack" },
    h("h2", null, rack, " ", h("span", { class: "help" }, plural(members.length, "node"))),
    table(rack, ["Node", "State", "Slots", "CPU", "Memory", "Disk", ...(admin ? [">Actions"] : [])], members.map(nodeRow)))),
  !nodes.length && h("div", { class: "card" }, empty("No node has joined. Add a machine below.")));
  fill($("#charted"), nodes.map(({ name }) => h("option", null, name)));
  $("#usage").hidden = !nodes.length;
}

async function drawUsage() {
  if (!$("#charted").value) return;
  const samples = await get(`/nodes/${$("#charted").value}/usage`);
  for (const [name, label, format] of [["cpu", "cores", (cores) => cores.toFixed(1)], ["memory", "used", bytes], ["disk_used", "used", bytes]]) {
    charts[name] ??= lineChart($(`#${name}`), { x: "time", labels: [label], time: true, format, top: 1 });
    charts[name]([samples.map(({ at }) => at), samples.map((sample) => sample[name])]);
  }
}

function drawReplication({ files, blocks, size, under_replicated: short, missing }) {
  const [tone, text] = missing ? ["failed", `${plural(missing, "block")} on no live node`]
    : short ? ["warning", `${plural(short, "block")} short of replicas`] : ["up", "every block has its replicas"];
  fill($("#replication"), blocks
    ? h("p", { class: "row" }, h("span", { class: `badge ${tone}` }, text), `${plural(files, "file")} in ${plural(blocks, "block")}, ${bytes(size)}`)
    : h("p", { class: "muted" }, "No files are stored yet."));
}

async function load() {
  const [status, events] = await Promise.all([get("/cluster"), get("/events", { limit: 100 })]);
  drawNodes(status);
  drawReplication(status.replication);
  fill($("#pools"), table("Pools", ["Pool", ">Weight", ">Limit", ">Jobs", ">Tasks running"],
    status.pools.map((pool) => [pool.name, count(pool.weight), pool.limit == null ? "none" : plural(pool.limit, "slot"), count(pool.jobs), count(pool.running)])));
  fill($("#events"), events.items.length
    ? table("Events", ["Time", "Event"], events.items.map(({ at, kind, text }) =>
      [h("span", { class: "nowrap" }, moment(at)), kind === "node_lost" ? h("b", { class: "failed toned" }, `✕ ${text}`) : text]))
    : empty("Nodes that are lost, drained or quarantined are listed here, with the reason."));
  await drawUsage();
}

const soon = paced(() => load().catch(() => {}), 1000);
follow("/ws/cluster/", { load, update: ({ jobs, nodes }) => (jobs || nodes) && soon() });
setInterval(soon, 5000);
$("#charted").addEventListener("change", drawUsage);
