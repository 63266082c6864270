// Makes the page like a newer copy of itself in place, so that focus, scrolling and unsaved typing stay.

import { touched } from "./unsaved.js";

export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // What a script draws is its own; only what it draws from can change.
  if ("keep" in old.dataset) return void Object.assign(old.dataset, fresh.dataset);
  if (old.dataset.key !== fresh.dataset.key) return old.replaceWith(fresh);
  const { value, checked } = fresh;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open" && name !== "hidden") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh);
  if (old.matches("input:not([type=file]), select, textarea") && !touched.has(old)) {
    if (old.value !== value) old.value = value;
    old.checked = checked;
  }
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((each) => each.id));
  for (const each of [...old.children]) if (each.id && !wanted.has(each.id)) each.remove();
  const known = new Set([...old.children].map((each) => each.id));
  let place = old.firstChild;
  for (const each of [...fresh.childNodes]) {
    // A part that comes or goes must not shift its neighbours onto each other.
    if (each.id && known.has(each.id)) while (place && !place.id) place = removed(place);
    if (!place || (place.id && !(each.id && known.has(each.id)))) {
      old.insertBefore(each, place);
      continue;
    }
    const next = place.nextSibling;
    morph(place, each);
    place = next;
  }
  while (place) place = removed(place);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
