// The page's words, which page_words.py lists, and its ways of writing numbers and times.

import { keepInAddress } from "./dom.js";
import WORDS from "./page_words.js";

export let language = (new URLSearchParams(location.search).get("lang") ?? navigator.language).startsWith("zh") ? "zh" : "en";

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  keepInAddress({ lang: language });
}

export function say(key, ...parts) {
  return (WORDS[language][key] ?? key).replace(/{(\d)}/g, (field, place) => parts[place]);
}

export const knows = (key) => key in WORDS[language];

export const described = (tag, descriptions) => (Object.hasOwn(descriptions, tag) ? say("described", tag, descriptions[tag]) : tag);

export function amount(number) {
  if (!Number.isFinite(number)) return "—";
  const size = Math.abs(number);
  return size >= 1e7 ? number.toExponential(2) : size >= 999.95 ? number.toFixed(0) : number.toPrecision(size >= 100 ? 4 : 3);
}

// With a digit more where it would pass for the limit.
export const beside = (number, limit) => (Number.isFinite(number) && +amount(number) === limit ? number.toPrecision(number >= 100 ? 5 : 4) : amount(number));

// With its sign, and no more decimals than the larger number beside it.
export function signed(number, beside) {
  if (!Number.isFinite(number)) return "—";
  const decimals = amount(beside).match(/^\d+\.?(\d*)$/)?.[1].length;
  const size = decimals === undefined ? amount(Math.abs(number)) : Math.abs(number).toFixed(decimals);
  return `${+size ? (number > 0 ? "+" : "-") : ""}${size}`;
}

// In its two largest units.
export function duration(seconds) {
  if (seconds < 59.95) return seconds < 1 ? say("ms", +(seconds * 1000).toPrecision(3)) : say("s", +seconds.toPrecision(3));
  const [large, small, smallS, per] = seconds < 3600 ? ["min", "s", 1, 60] : seconds < 172800 ? ["h", "min", 60, 60] : ["d", "h", 3600, 24];
  const count = Math.round(seconds / smallS);
  return [say(large, Math.floor(count / per)), ...(count % per ? [say(small, count % per)] : [])].join(" ");
}

// Rounded down, so that 100% means all.
export const percent = (share) => (Number.isFinite(share) ? `${(Math.floor(share * 1000) / 10).toFixed(1)}%` : "—");

const two = (number) => `${number}`.padStart(2, "0");

export function clock(seconds, withSeconds = true) {
  const date = new Date(seconds * 1000);
  return [date.getHours(), date.getMinutes(), ...(withSeconds ? [date.getSeconds()] : [])].map(two).join(":");
}

export function day(seconds, withYear = true) {
  const date = new Date(seconds * 1000);
  return [...(withYear ? [date.getFullYear()] : []), date.getMonth() + 1, date.getDate()].map(two).join("-");
}

export const moment = (seconds) => `${day(Math.round(seconds))} ${clock(Math.round(seconds))}`;
