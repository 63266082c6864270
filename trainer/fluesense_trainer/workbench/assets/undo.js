// The file's earlier texts. A step is offered only while the file is as that step left it.

import { ask, main, refresh, tell } from "./page.js";

const steps = [];
const editor = () => main.querySelector("textarea.code");

// Call it before a change, and call its result once the change is on the page.
export function remember() {
  const [address, text, version] = [editor()?.form.action, editor()?.defaultValue, main.dataset.version];
  return () => {
    if (address && main.dataset.version !== version) steps.push({ address, text, version: main.dataset.version });
    showUndo();
  };
}

const canUndo = () => steps.length && steps.at(-1).version === main.dataset.version && steps.at(-1).address === editor()?.form.action;

export async function undo() {
  if (!canUndo()) return;
  const { address, text, version } = steps.at(-1);
  const { error } = await ask(address, { method: "POST", body: new URLSearchParams({ text, version }) });
  if (!error) steps.pop();
  await refresh();
  tell(error);
}

function showUndo() {
  document.getElementById("undo").hidden = !canUndo();
}

document.addEventListener("refreshed", showUndo);
