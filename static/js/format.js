// Numbers as people read them.

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 6 });
export const compact = (number) =>
  number < 100_000 ? count(number) : number.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
export const percent = (fraction) => `${Math.round(100 * fraction)}%`;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString([], { hour12: false });
export const moment = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

export function bytes(number) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, number)) / 10));
  const scaled = number / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${(1000 * Math.max(0, seconds)).toFixed(seconds > 0 && seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}
