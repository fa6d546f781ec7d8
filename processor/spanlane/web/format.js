// Values as people read them.

import { asRecorded } from "./recorded-json.js";

/** Any value as text: empty for null, and JSON for a structure. */
export function text(value, indent) {
  if (value == null) return "";
  try {
    return typeof value === "object" ? JSON.stringify(value, asRecorded, indent) : String(value);
  } catch {
    return "(cannot be shown)";
  }
}

/** Empty when unknown. */
export function duration(ms) {
  if (!Number.isFinite(ms) || ms < 0) return "";
  if (ms < 999.5) return `${ms < 10 ? +ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 59_500) return `${+(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Milliseconds since 1970 for an RFC 3339 time, with the fraction that Date drops. NaN if it is none. */
export function instant(time) {
  if (typeof time !== "string") return NaN;
  return Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);
}
