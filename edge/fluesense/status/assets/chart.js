// One sensor's trends as SVG. An estimate is drawn at the time that it is for, so it runs ahead of the analyser.

import { amount, duration, say } from "./words.js";

const FIELDS = ["age", "value", "lower", "upper", "analyser", "advice", "flow", "grade", "bits"];
const ANALYSER_HELD = 8;
const LEFT = 48, RIGHT = 16, TOP = 8, AXIS = 30, DOSING = 84, GAP = 30;
const TICK_S = { 600: 120, 7200: 1800, 86400: 14400 };

export function decode(buffer, sensors) {
  const numbers = new Float32Array(buffer);
  const count = numbers.length / sensors / FIELDS.length;
  const point = (row) => Object.fromEntries(FIELDS.map((name, i) => [name, numbers[row * FIELDS.length + i]]));
  return Array.from({ length: sensors }, (_, s) => Array.from({ length: count }, (_, p) => point(s * count + p)));
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// The [first, last] places of each stretch of points that pass the test.
function stretches(points, test) {
  const found = [];
  points.forEach((point, i) => {
    if (!test(point)) return;
    if (found.at(-1)?.[1] === i - 1) found.at(-1)[1] = i;
    else found.push([i, i]);
  });
  return found;
}

function scale(numbers, top, bottom) {
  const known = numbers.filter(Number.isFinite);
  if (!known.length) return { y: () => bottom, ticks: [] };
  const least = Math.min(...known), most = Math.max(...known);
  const margin = Math.max((most - least) * 0.08, Math.abs(most) * 0.005) || 1;
  const low = least - margin, high = most + margin;
  const rough = (high - low) / Math.max(5, (bottom - top) / 26), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(+(n * step).toPrecision(6));
  return { y: (number) => bottom - ((number - low) / (high - low)) * (bottom - top), ticks };
}

export function draw(svg, caption, samples, sensor, spanS) {
  const right = svg.clientWidth - RIGHT, floor = svg.clientHeight - AXIS;
  // The window starts where the oldest estimate stands.
  const lead = sensor.horizon_s, pastS = Math.max(spanS - lead, spanS / 2);
  const shown = (shift) => samples.filter((point) => point.age - shift <= pastS), points = shown(0);
  const x = (seconds) => LEFT + ((seconds + pastS) / (pastS + lead)) * (right - LEFT);
  const shapes = [];
  const path = (kind, parts) => shapes.push(shape("path", { class: kind, d: parts.join("") }));
  const label = (atX, atY, anchor, text) => shapes.push(shape("text", { x: atX, y: atY, "text-anchor": anchor }, text));
  const boxes = (kind, test, top, bottom) =>
    path(kind, stretches(points, test).map(([first, last]) => {
      const from = x(-points[Math.max(first - 1, 0)].age);
      return `M${from} ${top}H${Math.max(x(-points[last].age), from + 1)}V${bottom}H${from}Z`;
    }));

  function panel(fields, top, bottom, setpoint) {
    const numbers = shown(lead).flatMap((point) => fields.map((field) => point[field]));
    const { y, ticks } = scale([...numbers, setpoint], top, bottom);
    boxes("held", (point) => point.bits & ANALYSER_HELD, top, bottom);
    path("grid", ticks.map((tick) => `M${LEFT} ${y(tick)}H${right}`));
    for (const tick of ticks) label(LEFT - 6, y(tick) + 4, "end", tick);
    if (Number.isFinite(setpoint)) path("setpoint", [`M${LEFT} ${y(setpoint)}H${right}`]);
    const runs = (field, all) =>
      stretches(all, (point) => Number.isFinite(point[field])).map(([first, last]) => all.slice(first, last + 1));
    const trace = (run, field, shift) =>
      run.map((point) => `${x(shift - point.age).toFixed(1)} ${y(point[field]).toFixed(1)}`).join("L");
    return {
      line: (field, shift = 0) => path(`line-${field}`, runs(field, shown(shift)).map((run) => `M${trace(run, field, shift)}h0`)),
      band: () =>
        path("band", runs("lower", shown(lead)).map((run) => `M${trace(run, "upper", lead)}L${trace(run.reverse(), "lower", lead)}Z`)),
    };
  }

  const mainFloor = sensor.dosing ? floor - DOSING - GAP : floor;
  const main = panel(["lower", "upper", "analyser"], TOP, mainFloor, sensor.dosing?.setpoint);
  main.band();
  main.line("value", lead);
  main.line("analyser");
  if (sensor.dosing) {
    const dosing = panel(["advice", "flow"], floor - DOSING, floor);
    label(LEFT, floor - DOSING - 6, "start", `${sensor.dosing.input} ${sensor.dosing.unit}`);
    dosing.line("advice");
    dosing.line("flow");
  }
  for (const grade of [2, 1, 0]) boxes(`grade-${grade}`, (point) => point.grade === grade, floor + 4, floor + 10);
  path("present", [`M${x(0)} ${TOP}V${floor + 10}`]);
  const tickS = TICK_S[spanS] * (right < 480 ? 2 : 1);
  for (let at = 0; at >= -pastS; at -= tickS) label(x(at), floor + 25, "middle", at ? `−${duration(-at)}` : say("now"));
  if (right - x(0) > 70) label(right, floor + 25, "end", `+${duration(lead)}`);
  svg.replaceChildren(...shapes);
  svg.setAttribute("aria-label", `${sensor.name}: ${say("estimate")}, ${say("analyser")}`);

  svg.onpointerleave = () => caption.replaceChildren();
  svg.onpointermove = (event) => {
    const share = (event.clientX - svg.getBoundingClientRect().left - LEFT) / (right - LEFT);
    const at = share * (pastS + lead) - pastS;
    const reach = Math.max(spanS / 100, (samples[0]?.age - samples[1]?.age) || 0);
    const near = (seconds) =>
      samples.reduce((best, point) => (Math.abs(point.age + seconds) <= Math.abs(best.age + seconds) ? point : best), {
        age: reach - seconds,
      });
    const then = near(at);
    const parts = [
      `${at < 0 ? "−" : "+"}${duration(Math.abs(Math.round(at)))}`,
      `${say("estimate")} ${amount(near(at - lead).value)}`,
      `${say("analyser")} ${amount(then.analyser)}`,
      ...(sensor.dosing ? [`${say("advice")} ${amount(then.advice)}`] : []),
      say(["bad", "uncertain", "good"][then.grade] ?? ""),
    ];
    caption.replaceChildren(...parts.map((text) => Object.assign(document.createElement("span"), { textContent: text })));
  };
}
