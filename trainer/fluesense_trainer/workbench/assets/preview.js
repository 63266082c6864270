// Shows how a pasted tag list is understood, anew at each change of the list or of a choice about it.

import { morph } from "./morph.js";
import { ask, inTurn } from "./page.js";

const PAUSE_MS = 250;
let timer;

export function preview(html, error) {
  const holder = document.getElementById("understood");
  const fresh = Object.assign(document.createElement("div"), { innerHTML: html ?? "" });
  if (error) fresh.append(Object.assign(document.createElement("p"), { className: "obstacle", textContent: error }));
  if (holder) morph(holder.firstElementChild, fresh);
}

export function previewSoon(form, isNewList) {
  if (isNewList) preview(""); // with the choices that were made for the last one
  clearTimeout(timer);
  timer = setTimeout(() => inTurn(async () => {
    const reply = await ask(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    preview(reply.preview, reply.error);
  }), PAUSE_MS);
}
