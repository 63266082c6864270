// A card's answers to the operator's questions: is this hour safe, who is dosing, and what must I do.

import { chip, fill, graded, make, write } from "./dom.js";
import { amount, beside, clock, day, described, duration, knows, say } from "./words.js";

const HOUR_S = 3600, DAY_S = 86400;
const HOUR_LOOKS = { safe: "good", at_risk: "at_risk", over: "over", unknown: "unknown", unlimited: "note" };
const TASK_LOOKS = { alarm: "bad", warning: "uncertain", saving: "saving", note: "note" };
const SERVING = ["fluesense", "offered"];

const minutes = (seconds, round) => round(seconds / 60);

export function showHour(card, { hour, limit, limit_span_s, setpoint, working_setpoint, unit }, lost) {
  const verdict = lost ? "unknown" : limit === null ? "unlimited" : hour?.verdict ?? "unknown", known = lost ? null : hour;
  graded(card.part("hour"), HOUR_LOOKS[verdict]);
  write(card.part("verdict"), say(`hour_${verdict}`));
  write(card.part("so-far"), beside(known?.mean, limit));
  write(card.part("heading"), beside(known?.heading, limit));
  write(card.part("limit"), limit ?? "—");
  write(card.part("hour-unit"), unit);
  const ends = known && [known.start_s, known.start_s + HOUR_S].map((at) => clock(at, false));
  const facts = known && say("hour_facts", ...ends, minutes(known.left_s, Math.ceil), minutes(known.valid_s, Math.floor));
  write(card.part("hour-facts"), limit === null ? say("set_limit") : facts ?? "");
  write(card.part("limit-span"), limit_span_s ? say("limit_span", duration(limit_span_s)) : "");
  const moved = Number.isFinite(working_setpoint) && amount(working_setpoint) !== amount(setpoint);
  const words = !moved ? "setpoint_is" : working_setpoint < setpoint ? "setpoint_working" : "setpoint_raised";
  write(card.part("setpoints"), lost || setpoint === null ? "" : say(words, amount(setpoint), amount(working_setpoint)));
}

function doserCell({ doser, since_s, state }, sensor, nowS) {
  const serves = SERVING.includes(doser), meant = doser === "shadow" || state === "off_untrained" || sensor.shadow;
  const look = serves ? (doser === "offered" ? "note" : "good") : meant ? "shadow" : "uncertain";
  const when = since_s !== null && `${nowS - since_s > DAY_S / 2 ? `${day(since_s, false)} ` : ""}${clock(since_s, false)}`;
  const why = [...serves || state === "off_untrained" ? [] : [`why_${doser}`], `state_${state}`].filter(knows).map((key) => say(key));
  return make("td", { className: "doser" }, chip(look, say(serves ? `doser_${doser}` : "doser_plc"), "b"),
    make("small", {}, [...when ? [say("since_time", when)] : [], ...why].join(" · ")));
}

export function showSides(card, sensor, lost, nowS) {
  const { reagents, descriptions, hour } = sensor, probes = reagents.some((side) => side.outlet_tag);
  const cell = (className, number, unit, title = "") =>
    make("td", { className, title }, lost ? "—" : amount(number), make("small", {}, unit));
  const slips = reagents.some((side) => typeof side.slip_unit === "string");
  const slipCell = ({ slip, slip_unit }) => cell("slip", slip?.[0] ?? null, slip_unit ?? "", slip ? say("slip_between", amount(slip[1]), amount(slip[2])) : "");
  const headings = ["", ...probes ? ["side_outlet"] : [], ...slips ? ["side_slip"] : [], "side_flow", sensor.shadow ? "would_advise" : "advice", "side_doser"];
  fill(card.part("sides"), [
    make("tr", {}, ...headings.map((key) => make("th", {}, say(key)))),
    ...reagents.map((side) => make("tr", { className: !lost && hour?.sides.includes(side.input) ? "high" : "" },
      make("td", { className: "side" }, side.input, make("small", {}, descriptions[side.input] ?? "")),
      ...probes ? [cell(side.outlet_doubted ? "outlet doubted" : "outlet", side.outlet, sensor.unit, described(side.outlet_tag ?? "", descriptions))] : [],
      ...slips ? [slipCell(side)] : [],
      cell("flow", side.flow, side.unit),
      cell("advice", side.advice, side.unit),
      lost ? make("td", {}, chip("unknown", say("unknown"), "b")) : doserCell(side, sensor, nowS))),
  ]);
}

// Those that a task or a side's row has not said already.
function reasonLines({ reasons, tasks, warm_up_s }, speed) {
  const told = tasks.some(({ level }) => level === "alarm" || level === "warning");
  const left = reasons.filter((reason) => knows(reason) && !(reason === "analyser_held" && (told || reasons.includes("warming_up"))));
  return left.map((reason) => make("li", { title: reason },
    reason === "warming_up" && warm_up_s > 0 ? say("warming_for", duration(Math.ceil(warm_up_s / speed))) : say(reason)));
}

// A task's numbers change with every scan. Its command is left alone, so that it can be selected and copied.
export function showTasks(card, sensor, lost, speed) {
  const tasks = lost ? [] : sensor.tasks, list = card.part("tasks");
  while (list.children.length > tasks.length) list.lastChild.remove();
  tasks.forEach(({ level, what, text, command }, place) => {
    const item = list.children[place] ?? list.appendChild(make("li", {}, make("b"), make("p"), make("code")));
    graded(item, TASK_LOOKS[level]);
    [what, text, command].forEach((each, i) => write(item.children[i], each));
  });
  fill(card.part("reasons"), lost ? [] : reasonLines(sensor, speed));
  write(card.part("all-well"), lost ? say("unknown") : tasks.length ? "" : say("nothing_to_do"));
}
