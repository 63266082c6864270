// An absorber's table, in the place of the reagents': each pump's advice and what-if, and the pH.

import { fill, make, write } from "./dom.js";
import { amount, duration, say } from "./words.js";

const cell = (className, text, title = "") => make("td", { className, title }, text);

function adviceCell({ advice, pump: { running, wanted } }) {
  if (advice === null || running == null) return cell("advice", "—");
  const key = !!advice !== running ? (running ? "stop" : "start") : running && wanted === false ? "stop_next" : "keep";
  return cell(`advice ${key}`, say(`pump_${key}`));
}

function pumpCells(side, limit) {
  const { running, switched, sure, available, wait_s, starts_left, run_h } = side.pump;
  const [value, lower, upper] = switched?.map(amount) ?? [];
  const free = !running && !available ? say("pump_unavailable") : wait_s ? say("pump_free_in", duration(60 * Math.ceil(wait_s / 60))) : say("pump_free_now");
  return [
    cell(running ? "running" : "stopped", running == null ? "—" : say(running ? "pump_running" : "pump_stopped")),
    adviceCell(side),
    make("td", { className: switched?.[2] > limit ? "switched excess" : "switched" },
      ...switched ? [`${value}${sure ? "" : " ?"} `, make("small", {}, `(${lower}–${upper})`)] : ["—"]),
    running == null ? cell("free", "—") : cell("free", free, say("pump_starts", starts_left, Math.round(run_h))),
  ];
}

export function showPumps(card, { reagents, descriptions, shadow, limit }, lost) {
  const headings = ["", "pump_now", shadow ? "would_advise" : "advice", "pump_switched", "pump_free"];
  fill(card.part("sides"), [
    make("tr", {}, ...headings.map((key) => make("th", {}, say(key)))),
    ...reagents.map((side) => {
      const about = [descriptions[side.input], side.pump && `${side.pump.kw}\u00a0kW`].filter(Boolean).join(" · ");
      const cells = lost ? [cell("", "—")] : side.pump ? pumpCells(side, limit) : [cell("flow", amount(side.flow)), cell("advice", amount(side.advice))];
      cells.at(-1).colSpan = headings.length - cells.length;
      return make("tr", {}, make("td", { className: "side" }, side.input, " ", make("small", {}, about)), ...cells);
    }),
  ]);
  write(card.part("unsure"), !lost && reagents.some(({ pump }) => pump?.switched && !pump.sure) ? say("pump_unsure") : "");
}
