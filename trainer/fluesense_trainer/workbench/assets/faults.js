// Faults beside their fields. One that has no field on this page stays in the list at the top.

export function placeFaults(main) {
  const fields = [...main.querySelectorAll("[data-key]:not(button), [data-for]")]
    .filter((each) => each.closest(".field"))
    .map((each) => [JSON.parse(each.dataset.key ?? each.dataset.for).join("."), each])
    .sort((a, b) => b[0].length - a[0].length);
  for (const fault of [...document.getElementById("faults").children]) {
    const { place } = fault.dataset;
    const found = fields.find(([key]) => place.startsWith(key) && !/[\p{L}\p{N}_]/u.test(place[key.length] ?? ""));
    if (!found) continue;
    if (!found[1].closest(".field").querySelector(":scope > .fault")) mark(found[1], fault.lastElementChild.textContent);
    fault.remove();
  }
}

export function mark(control, text) {
  const field = control.closest(".field") ?? control;
  field.closest("details")?.setAttribute("open", "");
  return field.appendChild(Object.assign(document.createElement("span"), { className: "fault", role: "alert", textContent: text }));
}
