// A card for each sensor, and its tile in the index.

import { showHour, showSides, showTasks } from "./answers.js";
import { Chart, decode, heightOf } from "./chart.js";
import { byId, fill, graded, make, write } from "./dom.js";
import { showPumps } from "./pumps.js";
import { amount, described, duration, knows, percent, say, signed } from "./words.js";

// What a card says of itself, the most urgent first. A shadow controls nothing, so its quality must not
// compete with a fault for attention; but the limit is the plant's, whoever watches it.
const LOOKS = {
  over: ({ hour }) => hour?.verdict === "over",
  unwritten: (sensor) => sensor.write_fault,
  bad: ({ quality, shadow }) => !shadow && quality === "bad",
  at_risk: ({ hour }) => hour?.verdict === "at_risk",
  uncertain: ({ quality, shadow }) => !shadow && quality === "uncertain",
  unadvised: ({ unadvised, shadow }) => !shadow && unadvised?.length,
  exhausted: ({ exhausted, shadow }) => !shadow && exhausted?.length,
  suspect: ({ reasons, shadow }) => !shadow && reasons.includes("instrument_suspect"),
  start_advised: ({ reagents, tasks }) => reagents?.some(({ pump }) => pump?.wanted && !pump.running) && tasks.some(({ level }) => level === "warning"),
  unfollowed: ({ reagents }) => !reagents?.[0].pump && reagents?.some(({ doser }) => doser === "not_followed"),
  good: ({ shadow }) => !shadow,
  shadow: () => true,
};
export const looks = Object.keys(LOOKS);
export const lookOf = (sensor) => looks.find((look) => LOOKS[look](sensor));

function headline(look, sensor) {
  const sides = { over: sensor.hour?.sides, at_risk: sensor.hour?.sides, unadvised: sensor.unadvised, exhausted: sensor.exhausted }[look];
  if (look === "shadow") return say("shadow_of", say(sensor.shadow));
  return sides?.length && sides.length < sensor.reagents.length ? say("look_of", say(look), sides.join(", ")) : say(look);
}

const withUnit = (number, unit) => (Number.isFinite(number) ? `${amount(number)} ${unit}`.trim() : "—");

function analyserText({ analyser, doubted, held }) {
  return analyser !== null ? amount(analyser) : doubted !== null ? say("not_believed", amount(doubted)) : held ? say("is_held") : "—";
}

// Each is [class, name, text].
function liveRows(sensor) {
  const { drift } = sensor;
  return [
    ["interval", say("interval"), sensor.value === null ? "—" : `${amount(sensor.lower)} – ${amount(sensor.upper)}`],
    ["analyser", say("analyser"), analyserText(sensor)],
    ...sensor.dosing ? [["grade", say("estimate_quality"), say(sensor.shadow ?? sensor.quality)]] : [],
    ..."following" in sensor ? [["following", say("follows"), sensor.following === null ? "—" : say(sensor.following ? "yes" : "no")]] : [],
    [sensor.reasons.includes("retraining_due") ? "drift due" : "drift", say("drift"), drift === null ? "—" : say("drift_ratio", drift.toFixed(2))],
  ];
}

// A slow state is named "kind" or "kind:tag". Each kind's sentence takes the tag, and a percentage or the number.
function factorLines({ tracked, descriptions }) {
  return Object.entries(tracked).map(([name, number]) => {
    const [kind, ...tag] = name.split(":"), key = `tracked_${kind}`;
    const text = knows(key) ? say(key, described(tag.join(":"), descriptions), Math.round(100 * number), amount(number)) : `${name} ${amount(number)}`;
    return make("li", {}, text);
  });
}

function bySide(whole, sides = [], reagents) {
  const texts = sides.map(percent);
  return percent(whole) + (new Set(texts).size > 1 && !reagents[0].pump ? ` (${texts.map((text, side) => `${reagents[side].input} ${text}`).join(", ")})` : "");
}

function spanRows(sensor, totals = {}) {
  const { good, followed, error, bias, lowest, highest, hours_over, hours_judged } = totals;
  return [
    ["in-span", say("in_span"), ""],
    ...Number.isFinite(sensor.limit) ? [[hours_over ? "hours due" : "hours", say("hours_over"), hours_judged ? say("so_many_of", hours_over, hours_judged) : "—"]] : [],
    ...sensor.dosing?.advises ? [
      ["in-service", say("in_service"), bySide(totals.in_service, totals.in_service_sides, sensor.reagents)],
      ["advised", say("advised"), bySide(totals.advised, totals.advised_sides, sensor.reagents)],
    ] : "following" in sensor ? [["followed", say("followed"), percent(followed)]] : [],
    ["share", say(sensor.shadow ? "would_be_good" : "share_good"), percent(good)],
    ["error", say("error"), withUnit(error, sensor.unit)],
    ["bias", say("bias"), Number.isFinite(bias) ? `${signed(bias, error)} ${sensor.unit}`.trim() : "—"],
    ["extremes", say("extremes"), Number.isFinite(lowest) ? `${amount(lowest)} – ${amount(highest)}` : "—"],
  ];
}

function list(element, rows, lost) {
  const shape = rows.map(([kind, name]) => kind + name).join();
  if (element.dataset.shape !== shape) {
    element.dataset.shape = shape;
    element.replaceChildren(...rows.map(([kind, name]) => make("div", {}, make("dt", {}, name), make("dd", { className: kind }))));
  }
  rows.forEach(([, , text], place) => write(element.children[place].lastChild, lost ? "—" : text));
}

export class Card {
  constructor(place) {
    this.place = place;
    this.element = Object.assign(byId("sensor").content.firstElementChild.cloneNode(true), { id: `sensor-${place}` });
    this.tile = make("a", { href: `#${this.element.id}` }, make("span"), make("b"));
    this.chart = new Chart(this.part("chart"), this.part("pointed"));
  }

  part(name) {
    return this.element.querySelector(`.${name}`);
  }

  show(sensor, lost, speed, nowS) {
    this.sensor = sensor;
    const look = lost ? "unknown" : lookOf(sensor), value = lost ? "—" : amount(sensor.value);
    graded(this.element, look).classList.toggle("doses", !!sensor.dosing);
    const hasPumps = this.element.classList.toggle("absorbs", !!sensor.reagents?.[0].pump);
    this.element.classList.toggle("unwritten", !!sensor.write_fault);
    write(this.part("name"), sensor.name);
    write(this.part("description"), sensor.descriptions[sensor.target] ?? "");
    write(this.part("headline"), headline(look, sensor));
    write(this.part("meaning"), say(sensor.horizon_s ? "ahead" : "present", sensor.target, duration(sensor.horizon_s)));
    write(this.part("value"), value);
    graded(this.part("value"), lost ? "unknown" : sensor.shadow ? "shadow" : sensor.write_fault ? "bad" : sensor.quality);
    write(this.part("unit"), sensor.unit);
    list(this.part("live"), liveRows(sensor), lost);
    if (sensor.dosing) {
      showHour(this, sensor, lost);
      (hasPumps ? showPumps : showSides)(this, sensor, lost, nowS);
      write(this.part("who"), say(hasPumps ? "which_pumps" : "who_doses"));
    }
    showTasks(this, sensor, lost, speed);
    fill(this.part("factors"), lost ? [] : factorLines(sensor));
    const pace = [duration(sensor.scan_s), duration(sensor.period_s / speed), sensor.overruns.toLocaleString("en")];
    write(this.part("about"), lost ? "" : say("about", sensor.model_id, ...pace));
    for (const part of this.element.querySelectorAll(".dosing")) part.hidden = !sensor.dosing;
    for (const key of this.element.querySelectorAll(".limited")) key.hidden = !Number.isFinite(sensor.limit);
    this.part("key-running").hidden = !hasPumps;
    this.part("key-setpoint").hidden = this.part("key-served").hidden = !sensor.dosing || hasPumps;
    this.part("key-followed").hidden = !("following" in sensor) || !!sensor.dosing;
    this.part("chart").style.height = `${heightOf(sensor)}px`;
    list(this.part("totals"), spanRows(sensor, this.trend?.totals));
    graded(this.tile, look).title = `${sensor.name}: ${this.part("headline").textContent}`;
    write(this.tile.firstChild, sensor.name);
    write(this.tile.lastChild, value);
  }

  take(answer) {
    if (answer.sensors[this.sensor.name]) this.trend = decode(answer, this.sensor.name);
  }

  draw() {
    if (!this.trend) return;
    this.chart.draw(this.trend, this.sensor);
    this.part("key-doubted").hidden = !this.trend.doubted_low.some(Number.isFinite);
    list(this.part("totals"), spanRows(this.sensor, this.trend.totals));
  }
}
