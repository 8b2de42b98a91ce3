const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const TONES = { RUNNING: "good", INACTIVE: "idle", RETRYING: "bad", PAUSED: "bad", STOPPED: "bad" };

export const number = (value) => WHOLE.format(value);
export const compact = (value) => COMPACT.format(value);
export const rate = (value) => `${value > 0 && value < 10 ? value.toFixed(1) : number(value)}/s`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const stateName = (state) => sentence(state.toLowerCase());
export const stateTone = (state) => TONES[state] ?? "warn";
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const moment = (time) => new Date(time).toLocaleString("sv-SE");
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

export function age(millis) {
  if (millis === null) return "–";
  const seconds = Math.floor(millis / 1000);
  if (seconds < 1) return `${Math.round(millis)} ms`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  return `${Math.floor(seconds / 86400)} d ${Math.floor(seconds / 3600) % 24} h`;
}

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${Number((count / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
