// Numbers, dates and hashes as text.
"use strict";

const SCALES = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
};
const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** The [factor, symbol] in which a value of this size reads best. */
function scaleFor(value, unit) {
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : [[1, unit === "unit" ? "" : unit]];
  return scales.find(([factor]) => Math.abs(value) >= factor * 0.9995) ?? scales.at(-1);
}

function quantity(value, unit) {
  if (value == null) return "";
  const [factor, symbol] = scaleFor(value, unit);
  return `${THREE_DIGITS.format(value / factor)} ${symbol}`.trim();
}

function megabytesPerSecond(seconds, inputBytes) {
  return seconds && inputBytes ? inputBytes / seconds / 1e6 : null;
}

function throughput(seconds, inputBytes) {
  return quantity(megabytesPerSecond(seconds, inputBytes), "MB/s");
}

function signed(number, digits) {
  const size = Math.abs(number).toFixed(digits);
  return (Number(size) === 0 ? "" : number > 0 ? "+" : "−") + size;
}

function percent(ratio) {
  if (ratio >= 10) return `${THREE_DIGITS.format(ratio)}×`;
  return ratio == null ? "" : `${signed((ratio - 1) * 100, ratio >= 2 ? 0 : 1)}%`;
}

function interval(low, high) {
  return low == null || high == null || low === high ? "" : `${percent(low)} … ${percent(high)}`;
}

function noiseText(noise) {
  return noise == null ? "" : `±${(noise * 100).toFixed(1)}%`;
}

function measureOf(unit) {
  return unit === "seconds" ? "time" : unit === "bytes" ? "memory" : "value";
}

function day(date) {
  return date ? DAY.format(new Date(date)) : "";
}

function moment(date) {
  return `${MOMENT.format(new Date(date))} UTC`;
}

function ago(date) {
  const minutes = (Date.now() - new Date(date)) / 60_000;
  if (minutes < 1) return "just now";
  const spans = [[minutes, "minute", 60], [minutes / 60, "hour", 48], [minutes / 1440, "day", 90], [minutes / 43_830, "month", 24]];
  const [count, unit] = spans.find(([size, , limit]) => size < limit) ?? [minutes / 525_960, "year"];
  return RELATIVE.format(-Math.floor(count), unit);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function shortHash(hash) {
  return hash.slice(0, 7);
}

/** Long enough to stay unique in an address that is kept for years. */
function lastingHash(hash) {
  return hash.slice(0, 10);
}
