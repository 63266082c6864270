import { ask, inTurn, show, tell } from "./page.js";
import { touched } from "./unsaved.js";

async function upload(files) {
  const progress = document.querySelector("#drop progress");
  const names = [];
  progress.hidden = false;
  tell("");
  for (const file of files) {
    const reply = await ask(`/upload?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
    reply.error ? tell(reply.error) : names.push(reply.name);
  }
  progress.hidden = true;
  if (!progress.isConnected || !names.length) return;
  // The files just dropped are the ones that are chosen, and nothing that was said of other files holds for them.
  for (const each of document.querySelectorAll("[name=file]")) touched.delete(each);
  const kept = { recipe: new URLSearchParams(location.search).get("recipe"), run: document.querySelector("select[name=run]")?.value };
  history.replaceState(null, "", `?${new URLSearchParams(Object.entries(kept).filter(([, value]) => value))}`);
  await inTurn(() => show("file", names));
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("#drop input")) upload([...target.files]).then(() => (target.value = ""));
});
// Anywhere on the page, as the browser would otherwise leave it to show the file.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (document.getElementById("drop")) upload([...event.dataTransfer.files]);
};
