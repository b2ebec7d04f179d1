// The dialog that puts a stored file's path in a field.
import { $, h } from "./dom.js";
import { crumbs, entryTable, list, upload } from "./folders.js";

const dialog = $("#picker"), body = $("#picker-list");
let field, folder = "", entries = [];

const fail = (error) => body.prepend(h("p", { class: "notice error", role: "alert" }, error.message));
const link = (path, type, text) =>
  h("button", { class: "link wrap lines", onclick: () => (type === "folder" ? show(path).catch(fail) : pick(path)) }, text);

function pick(path) {
  $(`#${CSS.escape(field)}`).value = `shoal://${path}`;
  dialog.close();
}

async function show(path, cursor) {
  const page = await list(path, cursor);
  [folder, entries] = [path, [...(cursor ? entries : []), ...page.items]];
  body.replaceChildren(h("p", null, crumbs(path, link)), entryTable(entries, link),
    h("div", null, page.next && h("button", { class: "small", onclick: () => show(path, page.next).catch(fail) }, "More")));
}

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.pick) return;
  field = target.dataset.pick;
  dialog.showModal();
  show(folder).catch(fail);
});
$("#pick-folder").addEventListener("click", () => pick(folder));
$("#picker-upload").addEventListener("change", async ({ target }) => {
  body.prepend(h("p", { class: "notice info", role: "status" }, `Uploading ${target.files[0].name}…`));
  await upload(folder, target.files[0], entries).then((path) => (path ? pick(path) : show(folder)), fail);
  target.value = "";
});
