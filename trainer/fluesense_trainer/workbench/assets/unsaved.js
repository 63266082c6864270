// What a control shows is in the file, or else the control is marked, for as long as that lasts.

import { mark } from "./faults.js";

const TYPED = "input[data-key]:not([type]), .range input, form[method=post]:not([data-leaves]) :is(input:not([type], [data-inserts]), textarea)";
const words = document.body.dataset;
const refusals = new WeakMap();
// Controls that a newer copy of the page must leave as they are.
export const touched = new WeakSet();

// What is saved in one piece: a field, both ends of a range, or a form.
export const unitOf = (control) => control.closest("[data-key], form");
export const controlsOf = (unit) => [unit, ...unit.querySelectorAll("*")].filter((each) => each.matches("input, select, textarea"));
const differs = (control) => control.matches(TYPED) && touched.has(control) && control.value !== control.defaultValue;

export const unsaved = () => [...new Set([...document.querySelectorAll(TYPED)].filter(differs).map(unitOf))];
export const isRefused = (unit) => refusals.has(unit);

export function setRefusal(unit, text) {
  text ? refusals.set(unit, text) : refusals.delete(unit);
  showUnsaved();
}

export function discard(unit) {
  for (const each of controlsOf(unit)) {
    touched.delete(each);
    if (each.matches("select")) for (const option of each.options) option.selected = option.defaultSelected;
    else if (each.matches("[type=checkbox]")) each.checked = each.defaultChecked;
    else each.value = each.defaultValue;
  }
  setRefusal(unit, null);
}

export function showUnsaved() {
  const units = unsaved();
  for (const each of document.querySelectorAll(".unsaved")) each.classList.remove("unsaved");
  for (const each of document.querySelectorAll(".fault.refusal")) if (refusals.get(each.unit) !== each.text || !units.includes(each.unit)) each.remove();
  for (const unit of units) {
    unit.classList.add("unsaved");
    const text = refusals.get(unit);
    if (!text || (unit.closest(".field") ?? unit).querySelector(":scope > .refusal")) continue;
    const inFile = controlsOf(unit).map((each) => each.defaultValue || "—").join(" – ");
    const note = mark(unit, unit.dataset.key ? `${text} ${words.theirs} ${inFile}` : text);
    Object.assign(note, { unit, text }).classList.add("refusal");
    const button = (label, does) => Object.assign(document.createElement("a"), { textContent: label, className: does, tabIndex: 0 });
    note.append(...(unit.dataset.key ? [button(words.saveMine, "retry")] : []), button(words.discard, "discard"));
  }
}
