// Sends a change. What was typed stays in its control, marked, until it has been saved.

import { ask, inTurn, leave, main, refresh, tell } from "./page.js";
import { preview } from "./preview.js";
import { remember } from "./undo.js";
import { controlsOf, discard, isRefused, setRefusal, touched, unsaved } from "./unsaved.js";

const words = document.body.dataset;
let refusals = 0;

// Runs `work` in turn, and tells it whether a change that was sent before it has been refused.
function queued(work) {
  const seen = refusals;
  return inTurn(() => work(refusals > seen));
}

async function post(address, pairs, unit, version = main.dataset.version) {
  const controls = unit ? controlsOf(unit) : [];
  const typed = controls.map((each) => each.value);
  const whole = controls.find((each) => each.matches(".code") && touched.has(each));
  const madeUndoable = remember();
  // A whole text replaces the version on which it was begun, and none that came since.
  const body = new URLSearchParams([...pairs, ["version", whole?.basedOn ?? version ?? ""]]);
  const reply = await ask(address, { method: "POST", body });
  if (reply.go) await leave(reply.go);
  else {
    if (reply.show) history.replaceState(null, "", reply.show);
    if (!reply.error && !reply.kept) controls.forEach((each, place) => each.value === typed[place] && touched.delete(each));
    if ("preview" in reply) preview(reply.preview);
    await refresh();
    if (whole) whole.basedOn = main.dataset.version;
  }
  if (!reply.error) {
    if (unit) setRefusal(unit, null);
    if (!reply.go) madeUndoable();
    tell(reply.warning ?? reply.note, reply.warning ? "doubtful" : "neutral");
    return true;
  }
  refusals++;
  if (unsaved().includes(unit)) setRefusal(unit, reply.error);
  else {
    if (unit?.dataset.key) discard(unit); // a choice, which goes back to the file's
    tell(reply.error);
  }
  return false;
}

export function send(address, pairs, unit) {
  const shown = main.dataset.version;
  // Against the version that the user saw, and not one that came with a refusal since.
  return queued((wasRefused) => post(address, pairs, unit, wasRefused ? shown : undefined));
}

const change = (key, kind, values) => [["key", key], ["kind", kind], ...values.map((value) => ["value", value])];

export const edit = (key, kind, values, unit) => send(main.dataset.edit, change(key, kind, values), unit);

function changeOf(field) {
  const { key, kind } = field.dataset;
  if (kind === "member") return change(key, field.checked ? "join" : "leave", [field.value]);
  return change(key, kind, controlsOf(field).map((each) => (each.type === "checkbox" ? each.checked : each.value)));
}

// Enter and the leaving of a field may both ask for it, so a text is looked at when its turn comes.
export function save(field) {
  if (field.matches("select, [type=checkbox]")) return send(main.dataset.edit, changeOf(field), field);
  const shown = main.dataset.version;
  return queued((wasRefused) => unsaved().includes(field) && post(main.dataset.edit, changeOf(field), field, wasRefused ? shown : undefined));
}

// A field or the file's text is saved now. A half-filled form, or what was refused, is the user's to settle.
async function saveAll(matters) {
  for (const unit of unsaved().filter((each) => matters(each) && !isRefused(each))) {
    if (unit.dataset.key) await post(main.dataset.edit, changeOf(unit), unit);
    else if (unit.querySelector(".code")) await post(unit.action, new FormData(unit), unit);
  }
  const left = unsaved().filter(matters);
  for (const unit of left) if (!isRefused(unit)) setRefusal(unit, words.unfinished);
  if (!left.length) return true;
  tell(words.settleFirst);
  left[0].scrollIntoView({ block: "center" });
  return false;
}

// For all that uses the file or leaves the page: it happens only once the file is as the page shows it.
export const whenSaved = (work, matters = () => true) => queued(async (wasRefused) => (await saveAll(matters)) && !wasRefused && work());

export const sendWhenSaved = (address, pairs) => whenSaved(() => post(address, pairs));

export async function download(link) {
  const response = await fetch(`${link.href}?version=${main.dataset.version}`).catch(() => null);
  if (!response?.ok) {
    await refresh();
    return tell(response ? (await response.json()).error : words.lost);
  }
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: link.download }).click();
}
