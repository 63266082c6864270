// Asks the gateway once a second. Whatever comes from the site is set as text, never as markup.

import { decode, draw } from "./chart.js";
import { amount, chinese, duration, say, switchLanguage } from "./words.js";

const POLL_MS = 1000, FAST_POLL_MS = 250, LOST_AFTER_MS = 3000;
const INDEX_FROM_SENSORS = 4, MAX_TRENDS = 64;

const byId = (id) => document.getElementById(id);
let state = { title: "", speed: 1, sensors: [], links: [], problems: [] };
let answeredAt = Date.now(), lost = false, paused = false, spanS = 600, cards = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function graded(element, quality) {
  element.dataset.quality = quality;
  return element;
}

// Writing only what changed keeps a selection, so that a fault's text can be copied.
function write(element, text) {
  if (element.textContent !== `${text}`) element.textContent = text;
}

function fill(element, children) {
  const same = (child, i) => child.isEqualNode(element.children[i]);
  if (children.length !== element.children.length || !children.every(same)) element.replaceChildren(...children);
}

const chip = (quality, text) => graded(make("span", { className: "quality" }, text), quality);
const inView = new Set();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
  drawTrends();
});

function buildCards() {
  watcher.disconnect();
  inView.clear();
  cards = state.sensors.map((_, place) => {
    const card = byId("sensor").content.firstElementChild.cloneNode(true);
    card.id = `sensor-${place}`;
    watcher.observe(card);
    return card;
  });
  byId("sensors").replaceChildren(...cards);
  const entries = cards.map((card) => make("a", { href: `#${card.id}` }, make("span"), make("b")));
  byId("index").replaceChildren(...(cards.length >= INDEX_FROM_SENSORS ? entries : []));
  translate();
}

function suspectLines(suspects) {
  const missing = suspects.filter(({ outside }) => !outside).map(({ tag }) => tag);
  const lines = suspects
    .filter(({ outside }) => outside)
    .map(({ tag, reading, outside }) => say("outside", tag, ...[reading, ...outside].map(amount)));
  return missing.length ? [say("no_reading", missing.join(", ")), ...lines] : lines;
}

function showSensor(sensor, place) {
  const card = graded(cards[place], lost ? "unknown" : sensor.quality);
  const part = (name) => card.querySelector(`.${name}`);
  const live = (name, text) => write(part(name), lost ? "—" : text);
  const { dosing, counts } = sensor, reasons = lost ? [] : sensor.reasons;
  const scans = counts[0] + counts[1] + counts[2];
  write(part("name"), sensor.name);
  write(part("quality"), say(card.dataset.quality));
  write(part("meaning"), say(sensor.horizon_s ? "ahead" : "present", sensor.target, duration(sensor.horizon_s)));
  write(part("unit"), sensor.unit);
  live("value", amount(sensor.value));
  live("interval", sensor.value === null ? "—" : `${amount(sensor.lower)} – ${amount(sensor.upper)}`);
  live("analyser", amount(sensor.analyser));
  live("drift", sensor.drift === null ? "—" : say("drift_ratio", sensor.drift.toFixed(2)));
  live("share", scans ? `${(Math.floor((counts[2] / scans) * 1000) / 10).toFixed(1)}%` : "—");
  live("scan", scans ? say("scan_of", duration(sensor.scan_s), duration(sensor.period_s / state.speed)) : "—");
  live("overruns", sensor.overruns.toLocaleString("en"));
  live("model", sensor.model_id);
  part("drift").classList.toggle("due", reasons.includes("retraining_due"));
  fill(part("reasons"), reasons.map((reason) => make("li", { title: reason }, say(reason))));
  fill(part("suspects"), suspectLines(lost ? [] : sensor.suspects).map((line) => make("li", {}, line)));
  card.classList.toggle("doses", Boolean(dosing));
  for (const element of card.querySelectorAll(".dosing")) element.hidden = !dosing;
  if (dosing) {
    part("key-setpoint").hidden = !Number.isFinite(dosing.setpoint);  // it may be a tag's name
    write(part("advice-name"), say("advice_for", dosing.input));
    live("advice", dosing.advice === null ? "—" : `${amount(dosing.advice)} ${dosing.unit}`);
  }
  const entry = byId("index").children[place];
  if (entry) {
    graded(entry, card.dataset.quality).title = `${sensor.name}: ${say(card.dataset.quality)}`;
    write(entry.firstChild, sensor.name);
    write(entry.lastChild, part("value").textContent);
  }
}

function showLink(link, place) {
  const row = byId("links").rows[place] ?? byId("links").insertRow();
  while (row.cells.length < 6) row.insertCell();
  const [quality, word] = lost ? ["unknown", "unknown"] : link.fault ? ["bad", "down"] : ["good", "up"];
  fill(row.cells[1], [chip(quality, say(word)), make("span", {}, lost ? "" : link.fault)]);
  write(row.cells[0], link.name);
  write(row.cells[2], link.endpoint);
  [link.fault ? "—" : duration(link.poll_s), link.polls.toLocaleString("en"), link.failures.toLocaleString("en")]
    .forEach((text, i) => write(row.cells[3 + i], lost ? "—" : text));
}

function show() {
  if (cards.length !== state.sensors.length) buildCards();
  if (byId("links").rows.length > state.links.length) byId("links").replaceChildren();
  state.sensors.forEach(showSensor);
  state.links.forEach(showLink);
  const tally = ["bad", "uncertain", "good", "unknown"]
    .map((quality) => [quality, cards.filter((card) => card.dataset.quality === quality).length])
    .filter(([, count]) => count)
    .map(([quality, count]) => chip(quality, `${say(quality)} ${count}`));
  const down = lost ? 0 : state.links.filter((link) => link.fault).length;
  fill(byId("tally"), down ? [...tally, chip("bad", say("links_down", down))] : tally);
  fill(byId("problems"), state.problems.map((problem) => make("li", {}, problem)));
  document.body.classList.toggle("lost", lost);
  document.title = `${state.title} · Fluesense`;
  byId("devices").hidden = !state.links.length;
  byId("lost").hidden = !lost || paused;  // a hidden tab did not ask
  write(byId("lost"), say("lost", new Date(answeredAt).toLocaleString(chinese ? "zh-CN" : "en-GB")));
  write(byId("site"), state.title);
  const pace = state.speed === 1 ? "" : say("faster", state.speed);
  write(byId("about"), lost ? "" : `${say("running", duration(Math.ceil(state.uptime_s)))} ${pace}`);
}

function translate() {
  document.documentElement.lang = chinese ? "zh-CN" : "en";
  for (const element of document.querySelectorAll("[data-word]")) write(element, say(element.dataset.word));
  for (const button of byId("spans").children) button.setAttribute("aria-pressed", +button.dataset.span === spanS);
}

async function ask(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(LOST_AFTER_MS) });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply;
}

// Only the cards on the screen cost the gateway anything.
async function drawTrends() {
  const shown = [...inView].slice(0, MAX_TRENDS), places = shown.map((card) => cards.indexOf(card)), asked = spanS;
  if (!shown.length || lost) return;
  const buffer = await ask(`trends?span=${asked}&sensor=${places.join("&sensor=")}`)
    .then((reply) => reply.arrayBuffer())
    .catch(() => null);
  if (!buffer || asked !== spanS) return;
  decode(buffer, shown.length).forEach((points, i) =>
    draw(shown[i].querySelector("svg"), shown[i].querySelector(".pointed"), points, state.sensors[places[i]], asked));
}

async function poll() {
  const askedAt = Date.now();
  try {
    paused = document.hidden;
    if (!paused) {
      state = await (await ask("state.json")).json();
      // Dated by the question: an answer that waited through a sleep of this computer is old.
      answeredAt = askedAt;
      lost = isOld();
      show();
      await drawTrends();
    }
  } catch {
    lost = true;
    show();
  } finally {
    setTimeout(poll, state.speed > 1 ? FAST_POLL_MS : POLL_MS);
  }
}

const isOld = () => Math.abs(Date.now() - answeredAt) > LOST_AFTER_MS;

function watch() {
  if (!isOld() || (lost && (paused || !byId("lost").hidden))) return;
  lost = true;
  show();
}

byId("language").onclick = () => {
  switchLanguage();
  translate();
  show();
  drawTrends();
};
byId("spans").onclick = ({ target }) => {
  spanS = +(target.dataset.span ?? spanS);
  translate();
  drawTrends();
};
document.addEventListener("visibilitychange", watch);
setInterval(watch, 250);
translate();
poll();
