// What each kind of control does. The templates say which kind it is in its data- attributes.

import { inTurn, leave, main, refresh, show, tell } from "./page.js";
import { preview, previewSoon } from "./preview.js";
import { download, edit, save, send, sendWhenSaved, whenSaved } from "./saving.js";
import { undo } from "./undo.js";
import { discard, isRefused, showUnsaved, touched, unitOf, unsaved } from "./unsaved.js";

function filter(search) {
  const words = search.value.normalize("NFKC").toLowerCase().split(/\s+/);
  for (const row of document.getElementById(search.dataset.filters).children) {
    const text = row.textContent.normalize("NFKC").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

function insertTag(box) {
  if (!box.value) return;
  const formula = box.form.elements[box.dataset.inserts];
  const name = /^[\p{L}_][\p{L}\p{N}_.]*$/u.test(box.value) ? box.value : `"${box.value}"`;
  box.value = "";
  formula.setRangeText(name, formula.selectionStart, formula.selectionEnd, "end");
  touched.add(formula);
  formula.focus();
}

function changed({ target }) {
  if (target.dataset.inserts) insertTag(target);
  else if (target.dataset.shows) {
    const ticked = [...main.querySelectorAll(`[data-shows=${target.dataset.shows}]:checked`)];
    ticked.sort((a, b) => (a.dataset.rank ?? ticked.length) - (b.dataset.rank ?? ticked.length));
    if (ticked.length > target.closest(".list").dataset.most) ticked.find((each) => each !== target).checked = false;
    const names = ticked.filter((each) => each.checked).map((each) => each.value);
    inTurn(() => show(target.dataset.shows, names));
  } else if (target.dataset.key) save(target);
}

function giveUp(unit) {
  discard(unit);
  if ("previews" in unit.dataset) preview("");
  tell("");
}

function clicked(event) {
  const { target } = event;
  const field = target.closest("button")?.closest("[data-key]");
  const picked = target.closest("[data-picks]");
  const link = target.closest("a[href]:not([target])");
  if (target.matches(".retry")) save(target.parentNode.unit);
  else if (target.matches(".discard")) giveUp(target.parentNode.unit);
  else if (field) {
    const { key, kind, values } = field.dataset;
    edit(key, kind, values ? JSON.parse(values) : [field.value]).then((isSaved) => {
      if (isSaved && (kind === "leave" || field.value === "null")) tell(document.body.dataset.removed, "neutral");
    });
  } else if (picked) {
    whenSaved(() => show(picked.dataset.picks, [picked.dataset.value]), (unit) => unit.dataset.key);
  } else if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    whenSaved(() => (link.download ? download(link) : leave(link.href)));
  }
}

function pressed(event) {
  const { key, target, isComposing } = event;
  if (isComposing) return; // Enter then only ends the typing of a Chinese word
  const unit = unitOf(target);
  if (key === "Escape" && unit?.dataset.key) giveUp(unit);
  if (key !== "Enter") return;
  if (target.matches("a:not([href])")) target.click();
  else if (target.matches("[data-inserts], [data-then]")) {
    event.preventDefault();
    target.dataset.inserts ? insertTag(target) : target.form.elements[target.dataset.then].focus();
  } else if (unit?.matches(".range") || (unit?.dataset.key && isRefused(unit))) save(unit); // for which no change is announced
}

function submitted(event) {
  const form = event.target;
  const address = event.submitter?.getAttribute("formaction") ?? form.action;
  const pairs = new FormData(form, event.submitter);
  event.preventDefault();
  if (form.method !== "post") whenSaved(() => leave(`${address}?${new URLSearchParams(pairs)}`));
  else if (!("sending" in form)) {
    form.sending = true;
    ("leaves" in form.dataset ? sendWhenSaved : send)(address, pairs, form).then(() => delete form.sending);
  }
}

document.addEventListener("input", ({ target }) => {
  if (!touched.has(target)) target.basedOn = main.dataset.version;
  target.type === "checkbox" || target.value !== target.defaultValue ? touched.add(target) : touched.delete(target);
  showUnsaved();
  if (target.dataset.filters) filter(target);
  if (target.form && "previews" in target.form.dataset) previewSoon(target.form, target.matches("textarea"));
});
// A range is saved as a whole, when the cursor leaves both its ends.
document.addEventListener("focusout", ({ target, relatedTarget }) => {
  const range = target.closest?.(".range");
  if (range && !range.contains(relatedTarget) && !isRefused(range)) save(range);
});
document.addEventListener("refreshed", () => main.querySelectorAll("[data-filters]").forEach(filter));
document.addEventListener("change", changed);
document.addEventListener("click", clicked);
// The field keeps the cursor, or leaving it would save what is about to be discarded.
document.addEventListener("mousedown", (event) => event.target.matches(".discard") && event.preventDefault());
document.addEventListener("keydown", pressed);
document.addEventListener("submit", submitted);
document.getElementById("undo").onclick = () => inTurn(undo);
document.getElementById("language").onclick = ({ target }) => {
  const address = new URL(location.href);
  address.searchParams.set("lang", target.value);
  whenSaved(() => location.assign(address));
};

let here = location.href;
document.addEventListener("refreshed", () => (here = location.href));
addEventListener("popstate", () => {
  if (!unsaved().length) return inTurn(() => refresh(true));
  const wanted = location.href;
  history.pushState(null, "", here);
  whenSaved(() => leave(wanted));
});
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
