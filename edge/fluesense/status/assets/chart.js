// One sensor's trends as SVG. An estimate is drawn at the time that it is for, so it runs ahead of the analyser.
// A point stands for a step of time: its mean is the line, and its extremes are the shade around that.

import { make } from "./dom.js";
import { span, watchGestures } from "./span.js";
import { amount, clock, day, described, moment, percent, say } from "./words.js";

const LEFT = 48, RIGHT = 16, TOP = 18, MAIN = 160, DOSING = 56, PUMP = 20, GAP = 28, STRIP = 9, AXIS = 24;
const HELD_SHARE = 0.3;  // of a step; less would grey a whole month
const HOUR_S = 3600, DAY_S = 86400;
const TICKS_S = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200,
  ...[1, 2, 4, 7, 14, 30, 90, 365, 1825].map((days) => days * DAY_S)];

export function decode(answer, name) {
  const { points, ...rest } = answer.sensors[name], text = atob(points), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const columns = [...answer.columns, ...rest.reagents.flatMap((_, side) => answer.reagent_columns.map((each) => `${side}${each}`))];
  const numbers = new Float32Array(bytes.buffer), count = numbers.length / columns.length;
  const column = (place) => Float64Array.from({ length: count }, (_, row) => numbers[row * columns.length + place]);
  const trend = Object.fromEntries(columns.map((each, place) => [each, column(place)]));
  for (const each of ["start", "middle"]) trend[each] = trend[each].map((offset) => offset + answer.since_s);
  return { ...trend, ...rest, rows: [...trend.start.keys()] };
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// The rows that pass the test, in stretches with no gap in time and one horizon.
function stretches({ rows, start, step, horizon }, test) {
  const found = [];
  for (const row of rows) {
    if (!test(row)) continue;
    const goesOn = found.at(-1)?.at(-1) === row - 1 && start[row] - start[row - 1] < 1.5 * step[row - 1] && horizon[row] === horizon[row - 1];
    goesOn ? found.at(-1).push(row) : found.push([row]);
  }
  return found;
}

function scale(least, most, top, bottom) {
  if (!(least <= most)) return { y: () => bottom, ticks: [] };
  const margin = Math.max((most - least) * 0.08, Math.abs(most) * 0.005) || 1;
  const low = least - margin, high = most + margin;
  const rough = (high - low) / Math.max(5, (bottom - top) / 24), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(+(n * step).toPrecision(6));
  return { y: (number) => Math.min(Math.max(bottom - ((number - low) / (high - low)) * (bottom - top), top), bottom), ticks };
}

// On the wall clock, so that they stay on midnight across a change to summer time.
function timeTicks(since, until, most) {
  const every = TICKS_S.find((each) => (until - since) / each <= most) ?? TICKS_S.at(-1), ticks = [];
  const offset = (seconds) => new Date(seconds * 1000).getTimezoneOffset() * 60;
  for (let wall = Math.ceil((since - offset(since)) / every) * every; ; wall += every) {
    const at = wall + offset(wall + offset(wall));
    if (at > until) return ticks;
    ticks.push([at, wall % DAY_S ? clock(at, every < 60) : day(at, every >= 90 * DAY_S)]);
  }
}

// The quality's, and the PLC's following, unless each reagent has its own.
const stripsOf = (sensor) => ("following" in sensor && !sensor.reagents ? 2 : 1);
const roomFor = (reagent) => (reagent.pump ? PUMP : DOSING + GAP);
export const heightOf = (sensor) =>
  TOP + MAIN + (sensor.reagents ? sensor.reagents.reduce((sum, each) => sum + roomFor(each), STRIP) : 0) + stripsOf(sensor) * STRIP + AXIS;

export class Chart {
  constructor(svg, caption) {
    Object.assign(this, { svg, caption, cursor: shape("path", { class: "cursor" }), selection: shape("path", { class: "selection" }) });
    watchGestures(svg, this);
  }

  draw(trend, sensor) {
    const { svg } = this, box = svg.getBoundingClientRect(), right = box.width - RIGHT, { since } = span;
    const until = span.until + (span.end ? 0 : Math.min(span.lead, span.length));
    const x = (seconds) => Math.min(Math.max(LEFT + ((seconds - since) / (until - since)) * (right - LEFT), LEFT), right);
    const foot = heightOf(sensor) - AXIS, floor = foot - stripsOf(sensor) * STRIP;
    Object.assign(this, { trend, sensor, x, since, until, foot, shapes: [] });
    this.timeAt = (clientX) => since + ((clientX - box.left - LEFT) / (right - LEFT)) * (until - since);

    const ticks = timeTicks(since, until, (right - LEFT) / 80);
    this.path("grid", ticks.map(([at]) => `M${x(at)} ${TOP}V${floor}`));
    for (const [at, text] of ticks) this.label(x(at), foot + 16, "middle", text);
    const main = this.panel(["lower", "upper"], ["reading_low", "reading_high", "doubted_low", "doubted_high", "setpoint"], TOP, TOP + MAIN, sensor.limit);
    if (Number.isFinite(sensor.limit)) this.hours(main.y, sensor.limit, right);
    main.line("setpoint", "setpoint");
    main.shade("band", "lower", "upper", true);
    main.range("range-analyser", "reading");
    main.range("range-value", "value", true);
    main.shade("doubted", "doubted_low", "doubted_high");
    main.line("line-value", "value", true);
    main.line("line-analyser", "reading");
    let top = TOP + MAIN;
    for (const reagent of sensor.reagents ?? []) {
      const side = trend.reagents.indexOf(reagent.input), title = `${described(reagent.input, sensor.descriptions)} ${reagent.unit}`;
      if (side >= 0) reagent.pump ? this.pump(side, title, top) : this.dosing(side, title, top + GAP);
      top += roomFor(reagent);
    }
    for (const grade of [2, 1, 0]) this.boxes(`grade-${grade}`, (row) => trend.grade[row] === grade, floor + 3, floor + STRIP);
    if (stripsOf(sensor) > 1) {
      this.boxes("followed", (row) => trend.following[row] >= 0.5, foot - STRIP + 3, foot);
      this.boxes("unfollowed", (row) => trend.following[row] < 0.5, foot - STRIP + 3, foot);
      this.label(LEFT - 6, foot + 1, "end", "PLC");
    }
    this.marks(right, floor);
    if (!span.end && until > span.now) this.path("present", [`M${x(span.now)} ${TOP}V${foot}`]);
    svg.replaceChildren(...this.shapes, this.selection, this.cursor);
    svg.setAttribute("aria-label", `${sensor.name}: ${say("estimate")}, ${say("analyser")}`);
    this.point(this.pointedAt);
  }

  path(kind, parts) {
    this.shapes.push(shape("path", { class: kind, d: parts.join("") }));
  }

  label(x, y, anchor, text, kind = "") {
    this.shapes.push(shape("text", { x, y, "text-anchor": anchor, class: kind }, text));
  }

  shown(row, ahead = false) {
    const at = this.trend.start[row] + (ahead ? this.trend.horizon[row] : 0);
    return at + this.trend.step[row] > this.since && at <= this.until;
  }

  boxes(kind, test, top, bottom) {
    const { trend, x } = this;
    this.path(kind, stretches(trend, (row) => this.shown(row) && test(row)).map((rows) => {
      const from = x(trend.start[rows[0]]), to = x(trend.start[rows.at(-1)] + trend.step[rows.at(-1)]);
      return `M${from} ${top}H${Math.max(to, from + 1)}V${bottom}H${from}Z`;
    }));
  }

  dosing(side, title, top) {
    const panel = this.panel([], ["advice_low", "advice_high", "flow_low", "flow_high"].map((each) => side + each), top, top + DOSING);
    this.label(LEFT, top - 6, "start", title);
    for (const name of ["flow", "advice"]) panel.range(`range-${name}`, side + name);
    for (const name of ["flow", "advice"]) panel.line(`line-${name}`, side + name);
    this.boxes("served", (row) => this.trend[`${side}served`][row] >= 0.5, top + DOSING + 2, top + DOSING + 6);
  }

  // A bar while it runs, underlined while it is advised to.
  pump(side, title, top) {
    this.boxes("running", (row) => this.trend[`${side}flow`][row] >= 0.5, top + 4, top + PUMP - 3);
    this.boxes("wanted", (row) => this.trend[`${side}advice`][row] >= 0.5, top + PUMP - 3, top + PUMP - 1);
    this.label(LEFT + 4, top + PUMP - 6, "start", title, "pump-label");
  }

  // The limit, and each clock hour's mean as a level line.
  hours(y, limit, right) {
    const { x } = this, known = this.trend.hours.filter(([, mean]) => mean !== null);
    const level = ([start, mean]) => `M${x(start)} ${y(mean)}H${x(Math.min(start + HOUR_S, span.now))}`;
    this.path("limit", [`M${LEFT} ${y(limit)}H${right}`]);
    this.label(LEFT + 4, y(limit) - 4, "start", `${say("limit")} ${limit}`, "limit-label");
    for (const over of [false, true]) this.path(over ? "hours hours-over" : "hours", known.filter(([, mean]) => mean > limit === over).map(level));
  }

  panel(estimates, others, top, bottom, limit) {
    const { trend, x } = this;
    let least = limit ?? Infinity, most = limit ?? -Infinity;
    for (const name of [...estimates, ...others]) {
      const ahead = estimates.includes(name);
      trend[name].forEach((number, row) => {
        if (Number.isFinite(number) && this.shown(row, ahead)) [least, most] = [Math.min(least, number), Math.max(most, number)];
      });
    }
    const { y, ticks } = scale(least, most, top, bottom);
    this.boxes("held", (row) => trend.held[row] >= HELD_SHARE, top, bottom);
    this.path("grid", ticks.map((tick) => `M${LEFT} ${y(tick)}H${x(Infinity)}`));
    for (const tick of ticks) this.label(LEFT - 6, y(tick) + 4, "end", Math.abs(tick) < 1e6 ? tick : tick.toExponential(), "tick");
    const runs = (name, ahead) => stretches(trend, (row) => Number.isFinite(trend[name][row]) && this.shown(row, ahead));
    const trace = (rows, name, ahead) =>
      rows.map((row) => `${x(trend.middle[row] + (ahead ? trend.horizon[row] : 0)).toFixed(1)} ${y(trend[name][row]).toFixed(1)}`).join("L");
    const shade = (kind, low, high, ahead) =>
      this.path(kind, runs(low, ahead).map((rows) => `M${trace(rows, high, ahead)}L${trace(rows.reverse(), low, ahead)}Z`));
    return {
      y,
      line: (kind, name, ahead) => this.path(kind, runs(name, ahead).map((rows) => `M${trace(rows, name, ahead)}h0`)),
      shade,
      range(kind, name, ahead) {
        const [low, high] = [`${name}_low`, `${name}_high`];
        if (trend.rows.some((row) => trend[low][row] < trend[high][row])) shade(kind, low, high, ahead);
      },
    };
  }

  marks(right, floor) {
    let freeFrom = 0;
    for (const [kind, at, end] of this.trend.marks.filter(([, at, end]) => end >= this.since && at <= this.until)) {
      const x = this.x(at), turned = x > right - 50;
      if (kind === "write") {
        this.path("grade-0 unwritten", [`M${x} ${floor + 3}H${Math.max(this.x(end), x + 1)}V${floor + STRIP}H${x}Z`]);
        continue;
      }
      this.path(`mark mark-${kind}`, [`M${x} 4V${this.foot}`]);
      if (x - 50 * turned < freeFrom) continue;
      this.label(turned ? x - 4 : x + 4, 12, turned ? "end" : "start", say(`mark_${kind}`));
      freeFrom = x + 50;
    }
  }

  select(from, to) {
    const [left, right] = from === undefined ? [] : [from, to].map((clientX) => this.x(this.timeAt(clientX)));
    this.selection.setAttribute("d", left ? `M${left} ${TOP}H${right}V${this.foot}H${left}Z` : "");
  }

  point(clientX) {
    this.pointedAt = clientX;
    if (!this.trend) return;
    const { trend, sensor } = this, at = this.timeAt(clientX), inside = at >= this.since && at <= this.until;
    this.cursor.setAttribute("d", inside ? `M${this.x(at)} ${TOP}V${this.foot}` : "");
    if (!inside) return this.caption.replaceChildren();
    const nearest = (ahead) => {
      const away = (row) => Math.abs(trend.middle[row] + (ahead ? trend.horizon[row] : 0) - at);
      const row = trend.rows.reduce((best, each) => (away(each) < away(best) ? each : best), 0);
      return away(row) <= Math.max(trend.step[row], span.length / 200) ? row : -1;
    };
    const told = (word, name, row) => {
      const [low, high] = [trend[`${name}_low`][row], trend[`${name}_high`][row]].map(amount);
      return `${word} ${amount(trend[name][row])}${low === high ? "" : ` (${low} – ${high})`}`;
    };
    const row = nearest(false);
    const parts = [
      moment(trend.middle[row] ?? at),
      told(say("estimate"), "value", nearest(true)),
      told(say("analyser"), "reading", row),
      ...trend.reagents.map((name, side) => told(say("advice_for", name), `${side}advice`, row)),
      say(["bad", "uncertain", "good"][trend.grade[row]] ?? ""),
      ..."following" in sensor ? [`${say("followed")} ${percent(trend.following[row])}`] : [],
    ];
    this.caption.replaceChildren(...parts.map((text) => make("span", {}, text)));
  }
}
