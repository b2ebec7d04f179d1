// The file browser: a folder's entries, or a file's start and its blocks.
import { get } from "./api.js";
import { $, badge, empty, fill, h, notify, report, table } from "./dom.js";
import { crumbs, entryTable, inUrl, list, upload } from "./folders.js";
import { bytes } from "./format.js";

const PREVIEWED = 64 << 10;
const { path, size } = $("#crumbs").dataset, isFile = Boolean($("#preview"));
const link = (to, _, text) => h("a", { href: `/files/${inUrl(to)}`, class: "wrap lines" }, text);
let rows = [];

const blockTable = () => (rows.length
  ? table("Blocks", ["Block", "Size", "Replicas"], rows.map(({ index, size, replicas }) => [
    `${index}`, bytes(size),
    h("div", { class: "row" }, replicas.length
      ? replicas.map(({ name, rack, state }) => h("span", { class: `badge ${state}` }, `${name}, ${rack}${state === "up" ? "" : `, ${state}`}`))
      : badge("lost")),
  ]))
  : empty("An empty file has no blocks."));

async function load(cursor) {
  const page = await (isFile ? get(`/blocks/${inUrl(path)}`, { cursor }) : list(path, cursor));
  rows = [...(cursor ? rows : []), ...page.items];
  fill($("#rows"), isFile ? blockTable() : entryTable(rows, link));
  Object.assign($("#more"), { hidden: !page.next, onclick: () => load(page.next).catch(report) });
}

async function preview() {
  if (size === "0") return empty("The file is empty.");
  const response = await fetch(`/api/v1/files/${inUrl(path)}`, { headers: { Range: `bytes=0-${PREVIEWED - 1}` } });
  if (!response.ok) return empty((await response.json()).detail);
  const text = await response.text();
  if (text.includes("\0")) return empty("This file is not text, so it has no preview.");
  return [h("pre", { class: "preview", tabindex: 0, role: "group", "aria-label": "Preview" }, text),
    size > PREVIEWED && h("p", { class: "help" }, `The first ${bytes(PREVIEWED)}.`)];
}

fill($("#crumbs"), crumbs(path, link));
load().catch(report);
if (isFile) preview().then((shown) => fill($("#preview"), shown), report);

$("#upload")?.addEventListener("change", async ({ target }) => {
  const folder = [path, $("#subfolder").value.trim()].filter(Boolean).join("/");
  try {
    for (const file of target.files) {
      notify(`Uploading ${file.name}…`, "info");
      notify(await upload(folder, file, rows) ? `Stored ${file.name}.` : `Kept the old ${file.name}.`, "success");
    }
  } catch (error) {
    report(error);
  }
  target.value = "";
  await load();
});
