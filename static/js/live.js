// A snapshot kept current by a websocket's numbered updates.
import { $ } from "./dom.js";

// The coordinator sends something every two seconds.
const SILENCE = 7000;

/**
 * `load()` fetches the snapshot, once the socket is open so that nothing falls between them.
 * A missed number, a silence or a closed socket starts over.
 */
export function follow(path, { load, update, summary, finished = () => false }, pause = 250) {
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}`);
  let backlog = [], last, watchdog, over = false;

  function startOver() {
    if (over) return;
    over = true;
    clearTimeout(watchdog);
    socket.close();
    if (!backlog && finished()) return;
    setTimeout(() => follow(path, { load, update, summary, finished }, backlog ? Math.min(2 * pause, 4000) : 250), pause);
  }

  function watch() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => finished() || startOver(), SILENCE);
  }

  async function reload() {
    try {
      await load();
      return true;
    } catch (error) {
      if (error.status === 401 || error.status === 404) location.reload();
      return false;
    }
  }

  socket.onopen = async () => {
    if (!(await reload())) return startOver();
    $("#offline").hidden = true;
    backlog.forEach(update);
    backlog = null;
    watch();
  };
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "summary") return summary(message);
    if (last && (message.stream !== last.stream || message.number !== last.number + 1)) return startOver();
    // Before the first number there is none to compare with, so one may have been missed.
    if (!last && !backlog) reload();
    last = message;
    if (backlog) return backlog.push(message);
    update(message);
    watch();
  };
  socket.onclose = async () => {
    // Without a socket the page still shows what the database has.
    if (backlog && !over) {
      $("#offline").hidden = false;
      await reload();
    }
    startOver();
  };
}

/** Calls `work` soon, but rests between calls for at least `gap` and ten times what it took. */
export function paced(work, gap = 0) {
  let waiting = false, notBefore = 0;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => requestAnimationFrame(() => {
      const started = performance.now();
      waiting = false;
      work();
      notBefore = performance.now() + Math.max(gap, 10 * (performance.now() - started));
    }), notBefore - performance.now());
  };
}
