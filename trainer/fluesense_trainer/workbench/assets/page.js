// The server makes every page from the files. This takes it in anew, after a change or a link.

import { placeFaults } from "./faults.js";
import { morph } from "./morph.js";
import { showUnsaved } from "./unsaved.js";

const POLL_MS = 1000;
export const main = document.querySelector("main");
const notice = document.getElementById("notice");
let queue = Promise.resolve();
let waiting = 0;
let poll;

export function tell(text, mood = "refused") {
  Object.assign(notice, { textContent: text ?? "", hidden: !text, className: mood });
}

export async function ask(address, options) {
  const response = await fetch(address, options).catch(() => null);
  if (!response) return { error: document.body.dataset.lost };
  return response.json().catch(() => ({ error: document.body.dataset.fault }));
}

// One at a time, since each change is made to the version that the last one left.
export function inTurn(work) {
  document.body.classList.toggle("busy", ++waiting > 0);
  const done = () => document.body.classList.toggle("busy", --waiting > 0);
  return (queue = queue.then(work).catch(reportError).finally(done));
}

export async function refresh(isAnotherPage = false) {
  const response = await fetch(location.href, { headers: { accept: "text/html" } }).catch(() => null);
  const page = response && new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page?.querySelector("main");
  if (!fresh) {
    tell(document.body.dataset[response ? "fault" : "lost"]);
    return pollLater();
  }
  if (notice.textContent === document.body.dataset.lost) tell("");
  for (const each of main.querySelectorAll(".fault")) each.remove();
  if (isAnotherPage) main.replaceChildren();
  document.title = page.title;
  morph(document.querySelector("header"), page.querySelector("header"));
  morph(main, fresh);
  if (isAnotherPage) scrollTo(0, 0);
  settle();
  document.dispatchEvent(new Event("refreshed"));
}

function settle() {
  placeFaults(main);
  showUnsaved();
  pollLater();
}

function pollLater() {
  clearTimeout(poll);
  if ("poll" in main.dataset) poll = setTimeout(() => (queue = queue.then(() => refresh())), POLL_MS);
}

export function show(name, values) {
  const address = new URL(location.href);
  address.searchParams.delete(name);
  for (const value of values.length ? values : [""]) address.searchParams.append(name, value);
  history.replaceState(null, "", address);
  return refresh();
}

// Within this document, so that Plotly, which takes a second to load, is loaded once.
export function leave(address) {
  tell("");
  history.pushState(null, "", address);
  return refresh(true);
}

notice.onclick = () => tell("");
"pending" in main.dataset ? inTurn(() => refresh()) : settle();
