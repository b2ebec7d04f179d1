// The editor, and the fields that follow `main`'s signature as it is typed.
import { $, fill, notify, parse } from "./dom.js";

const form = $("#submit"), LARGEST = 1 << 20;
const editor = CodeMirror.fromTextArea($("#source"), {
  mode: "python",
  theme: "shoal",
  lineNumbers: true,
  lineWrapping: true,
  indentUnit: 4,
  screenReaderLabel: "Program",
  extraKeys: {
    Tab: () => editor.execCommand(editor.somethingSelected() ? "indentMore" : "insertSoftTab"),
    "Shift-Tab": "indentLess",
    Esc: () => $("#submit .workbench > :last-child :is(input:not([type=hidden]), select)").focus(),
    "Ctrl-Enter": () => $("#run").click(),
    "Cmd-Enter": () => $("#run").click(),
  },
});
editor.getScrollerElement().tabIndex = 0;
let timer, flawed;

function markFlaw() {
  if (flawed) editor.removeLineClass(flawed, "background", "flawed");
  const line = $("#flaw").textContent.match(/, line (\d+):/)?.[1];
  flawed = line && editor.addLineClass(line - 1, "background", "flawed");
}

async function refreshFields() {
  editor.save();
  const body = new FormData(form);
  const response = await fetch(`/submit/parameters/${location.search}`, { method: "POST", body });
  const fresh = parse(await response.text());
  if (!$("#parameters", fresh) || body.get("source") !== editor.getValue()) return;
  // More may have been typed in the fields meanwhile.
  const typed = new FormData(form), focused = document.activeElement.id;
  for (const id of ["#flaw", "#parameters"]) fill($(id), ...$(id, fresh).childNodes);
  for (const field of $("#parameters").querySelectorAll("[name]")) field.value = typed.get(field.name) ?? "";
  document.getElementById(focused)?.focus();
  markFlaw();
}

editor.on("changes", () => {
  clearTimeout(timer);
  timer = setTimeout(() => refreshFields().catch(() => {}), 400);
});
markFlaw();
document.fonts.ready.then(() => editor.refresh());

// Coming back to this page must not send the key of the job that it has already made.
addEventListener("pageshow", () => (form.elements.key.value = crypto.getRandomValues(new Uint32Array(4)).join("")));

$("#upload").addEventListener("change", async ({ target: { files: [file] } }) => {
  if (file.size > LARGEST) return notify(`${file.name} is larger than 1 MB`, "error");
  try {
    editor.setValue(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()));
    form.elements.name.value = file.name.replace(/\.py$/i, "");
  } catch {
    notify(`${file.name} is not UTF-8 text`, "error");
  }
});
