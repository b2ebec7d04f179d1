// The SQL page: the editor, the job that answers it, and the named tables.
import { api, get } from "../api.js";
import { $, badge, empty, fill, h, pair, report } from "../dom.js";
import { showAnswer } from "./answer.js";

const ENDED = ["succeeded", "failed", "cancelled"], mayRun = !$("#run").disabled;
const editor = CodeMirror.fromTextArea($("#query"), {
  mode: "text/x-pgsql",
  theme: "shoal",
  lineNumbers: true,
  lineWrapping: true,
  screenReaderLabel: "Query",
  extraKeys: {
    "Ctrl-Enter": () => $("#run").click(),
    "Cmd-Enter": () => $("#run").click(),
    Esc: () => $("#params").focus(),
  },
});
let current = null, flawed = null;

const reporting = (act) => async (event) => {
  event?.preventDefault();
  fill($("#messages"));
  try {
    await act();
  } catch (error) {
    report(error);
  }
};

function parameters() {
  try {
    // Whole numbers too long for JavaScript go on as they were typed.
    const exact = (_, value, { source } = {}) =>
      (typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(source) : value);
    return JSON.parse($("#params").value.trim() || "null", exact);
  } catch {
    throw new Error('write the parameters as JSON, such as {"region": "north"}');
  }
}

function showStatus(job) {
  $("#cancel").hidden = ENDED.includes(job.state);
  fill($("#status"), badge(job.state), h("a", { href: `/jobs/${job.id}/` }, `Job ${job.id}`));
}

async function run(query, params = null) {
  let job = await api("POST", "/sql", { query, params });
  current = job.id;
  $("#answer").replaceChildren();
  if (flawed) editor.removeLineClass(flawed, "background", "flawed");
  while (current === job.id && !ENDED.includes(job.state)) {
    showStatus(job);
    job = await get(`/jobs/${job.id}`, { wait: 2 });
  }
  if (current !== job.id) return;
  showStatus(job);
  if (job.state === "succeeded") showAnswer($("#answer"), job.result);
  if (job.state === "failed") {
    fill($("#answer"), h("div", { class: "notice error", role: "alert" }, h("pre", null, job.error)));
    const line = /^line (\d+), column/.exec(job.error);
    if (line && query.endsWith(editor.getValue())) flawed = editor.addLineClass(line[1] - 1, "background", "flawed");
  }
  await listTables();
}

function tableEntry({ name, path, columns }) {
  const action = (label, act) => h("button", { type: "button", class: "small", onclick: reporting(act) }, label);
  const preview = () => {
    editor.setValue(`SELECT * FROM "${name}" LIMIT 100`);
    return run(editor.getValue());
  };
  const drop = async () => {
    if (confirm(`Forget the table ${name}? Its files stay.`)) await api("DELETE", `/tables/${name}`);
    await listTables();
  };
  return h("details", { "data-name": name, open: $(`#tables [data-name="${name}"]`)?.open ?? columns.length <= 12 },
    h("summary", null, name),
    h("p", { class: "help wrap" }, path),
    columns.length
      ? h("dl", { class: "pairs" }, columns.map(([column, type]) => pair(column, h("code", null, type))))
      : h("p", { class: "help" }, "Its columns appear once a query has read it."),
    mayRun && h("div", { class: "row" }, action("Preview", preview), action("Drop", drop)));
}

async function listTables() {
  const tables = [];
  let cursor = null;
  do {
    const page = await get("/tables", { cursor });
    tables.push(...page.items);
    cursor = page.next;
  } while (cursor);
  const none = empty("No tables are named yet. A query can also read a file: FROM '/data/orders.csv'.");
  $("#tables").replaceChildren(...(tables.length ? tables.map(tableEntry) : [none]));
}

$("#ask").addEventListener("submit", reporting(() => run(editor.getValue(), parameters())));
$("#explain").addEventListener("click", reporting(() => run(`EXPLAIN ${editor.getValue()}`, parameters())));
$("#cancel").addEventListener("click", reporting(() => api("POST", `/jobs/${current}/cancel`)));
$("#define")?.addEventListener("submit", reporting(async () => {
  const { name, path, format } = Object.fromEntries(new FormData($("#define")));
  const stored = await api("PUT", `/tables/${encodeURIComponent(name)}`, { path, format: format || null });
  $("#define").reset();
  await run(`DESCRIBE "${stored.name}"`);
}));
reporting(listTables)();
