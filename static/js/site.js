// What every page has: navigation, the theme, local times, and buttons that call the API.
import { api } from "./api.js";
import { $, $$, localTimes, report } from "./dom.js";

const section = location.pathname.replace(/^\/(jobs|submit)\/.*/, "/").replace(/^\/schedule\//, "/schedules/");
$$(".top nav a").findLast((link) => section.startsWith(link.pathname) && (link.pathname !== "/" || section === "/"))
  ?.setAttribute("aria-current", "page");

$("#theme").addEventListener("click", () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
});

localTimes(document);

// <button data-call="POST /nodes/a/drain" data-confirm="…" data-body="{…}" data-then="reload|follow|/a/path/">
document.addEventListener("click", async ({ target }) => {
  const copying = target.closest("[data-copy]");
  if (copying) {
    getSelection().selectAllChildren($(copying.dataset.copy));
    await navigator.clipboard?.writeText(getSelection().toString());
  }
  const button = target.closest("[data-call]");
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const { call, body, then } = button.dataset;
  button.disabled = true;
  try {
    const answer = await api(...call.split(" "), body && JSON.parse(body));
    if (then === "reload") location.reload();
    else if (then) location.assign(then === "follow" ? `/jobs/${answer.id}/` : then);
  } catch (error) {
    report(error);
  }
  button.disabled = false;
});

document.addEventListener("keydown", (event) => {
  const search = $("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});
