// The block store's folders, for the file browser and the picker.
import { api, get } from "./api.js";
import { empty, h, table } from "./dom.js";
import { bytes, moment } from "./format.js";

export const inUrl = (path) => path.split("/").map(encodeURIComponent).join("/");
export const inStore = (path) => path.replace(/^shoal:\/\/\/?/, "");
export const baseName = (path) => path.split("/").at(-1);

export async function list(folder, cursor) {
  const page = await get(folder ? `/files/${inUrl(folder)}` : "/files", { cursor });
  return { ...page, items: page.items.map((entry) => ({ ...entry, path: inStore(entry.path) })) };
}

/** `link(path, type, text)` makes what opens an entry. */
export function crumbs(path, link) {
  const parts = path ? path.split("/") : [];
  return [link("", "folder", "shoal://"), parts.map((part, i) =>
    [i > 0 && " / ", i + 1 < parts.length ? link(parts.slice(0, i + 1).join("/"), "folder", part) : h("b", null, part)])];
}

export function entryTable(entries, link) {
  if (!entries.length) return empty("Nothing is stored here yet. Upload a file, or run ", h("code", null, "shoal fs put"), ".");
  return table("Files", ["Name", ">Size", ">Changed"], entries.map(({ path, type, size, modified }) =>
    [link(path, type, baseName(path) + (type === "folder" ? "/" : "")), bytes(size), moment(modified)]));
}

/** Returns the new file's path. It replaces another only when the user agrees. */
export async function upload(folder, file, shown) {
  const path = [folder, file.name].filter(Boolean).join("/");
  const taken = shown.some((entry) => entry.path === path);
  if (taken && !confirm(`Replace ${path}?`)) return null;
  await api("PUT", `/files/${inUrl(path)}${taken ? "?overwrite=true" : ""}`, file);
  return path;
}
