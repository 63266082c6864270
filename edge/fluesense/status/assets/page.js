// Asks the gateway for its state once a second, and for the history when that would show something new.

import { Card, lookOf, looks } from "./cards.js";
import { byId, chip, fill, make, write } from "./dom.js";
import { showEvents, watchEvents } from "./events.js";
import { showSpan, span } from "./span.js";
import { duration, language, moment, say, switchLanguage } from "./words.js";

const POLL_MS = 1000, FAST_POLL_MS = 250, LOST_AFTER_MS = 3000, HISTORY_PATIENCE_MS = 60000, HISTORY_OLD_MS = 10000;
const HOURS_SPAN_S = 7200;  // shows this clock hour and the last
const INDEX_FROM_SENSORS = 4, MAX_TRENDS = 64, NAMED_TAGS = 5;

let state = { title: "", speed: 1, sensors: [], links: [], problems: [] };
let answeredAt = Date.now(), lost = false, paused = false, cards = [], lastLedTo = null;

async function ask(address, patienceMs) {
  const reply = await fetch(`${address}lang=${language}`, { signal: AbortSignal.timeout(patienceMs) });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.json();
}

// One question at a time, and one more if the page has changed meanwhile.
function inTurn(work) {
  let busy = false, again = false;
  return async () => {
    again = true;
    if (busy) return;
    for (busy = true; again && !lost; ) {
      again = false;
      await work().catch(reportError);
    }
    busy = false;
  };
}

const askHistory = (address, places) =>
  ask(`${address}?since=${Math.max(span.since, 0)}&until=${span.until}&${places.map((place) => `sensor=${place}&`).join("")}`, HISTORY_PATIENCE_MS)
    .catch(() => null);  // the poll of the state tells of a lost gateway

// Only the cards on the screen cost the gateway anything.
const inView = new Set();
const readTrends = inTurn(async () => {
  const shown = [...inView].slice(0, MAX_TRENDS);
  if (!shown.length) return;
  const answer = await askHistory("trends", shown.map((card) => card.place));
  if (!answer) return;
  for (const card of shown) card.take(answer);
  drawTrends();
});
// The list is of every sensor, so on a large site it is renewed less often, and leaves the processor to the scans.
const EVENTS_SHARE = 0.02;
let eventsDueMs = 0;
const readEvents = inTurn(async () => {
  const askedAt = Date.now();
  const answer = await askHistory("events.json", byId("event-sensor").value ? [byId("event-sensor").value] : []);
  eventsDueMs = askedAt + Math.min((Date.now() - askedAt) / EVENTS_SHARE, HISTORY_OLD_MS);
  if (!answer) return;
  span.first = answer.first_s;
  showEvents(answer);
});
const drawTrends = () => inView.forEach((card) => card.draw());
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const card = cards.find((each) => each.element === target);
    if (card) inView[isIntersecting ? "add" : "delete"](card);
  }
  drawTrends();
  readTrends();
}, { rootMargin: "200px" });

let read = { atMs: 0, until: 0 };
function readHistory({ events = true } = {}) {
  read = { atMs: Date.now(), until: span.until };
  readTrends();
  if (events) readEvents();
}

function buildCards() {
  watcher.disconnect();
  inView.clear();
  cards = state.sensors.map((_, place) => new Card(place));
  byId("sensors").replaceChildren(...cards.map((card) => card.element));
  byId("index").replaceChildren(...(cards.length >= INDEX_FROM_SENSORS ? cards.map((card) => card.tile) : []));
  const choices = state.sensors.map(({ name }, place) => make("option", { value: place }, name));
  byId("event-sensor").replaceChildren(byId("event-sensor").firstElementChild, ...choices);
  byId("event-sensor").hidden = cards.length < 2;
  for (const card of cards) watcher.observe(card.element);
  translate();
}

const linkLook = (link) => (lost ? "unknown" : link.fault ? "bad" : Object.keys(link.refusals).length ? "uncertain" : "good");

function showLink(link, place) {
  const row = byId("links").rows[place] ?? byId("links").insertRow(), look = linkLook(link);
  while (row.cells.length < 6) row.insertCell();
  const refused = look === "uncertain" ? Object.entries(link.refusals) : [];
  const lines = refused.slice(0, NAMED_TAGS).map(([tag, cause]) => say("because", tag, cause));
  if (refused.length > NAMED_TAGS) lines.push(say("and_more", "…", refused.length - NAMED_TAGS));
  const word = { unknown: say("unknown"), bad: link.fault, uncertain: say("up_but"), good: say("up") }[look];
  fill(row.cells[1], [chip(look, word), ...lines.map((text) => make("p", {}, text))]);
  write(row.cells[0], link.name);
  write(row.cells[2], link.endpoint);
  [link.fault ? "—" : duration(link.poll_s), link.polls.toLocaleString("en"), link.failures.toLocaleString("en")]
    .forEach((text, i) => write(row.cells[3 + i], lost ? "—" : text));
}

// Each chip of the header, as [look, text, the elements that it leads to in turn].
function tally() {
  if (lost) return cards.length ? [["unknown", `${say("unknown")} ${cards.length}`, cards.map((card) => card.element)]] : [];
  const links = (look) => [...byId("links").rows].filter((_, place) => linkLook(state.links[place]) === look);
  const refused = state.links.flatMap((link) => Object.keys(link.refusals));
  return [
    ["bad", say("problems", state.problems.length), [...byId("problems").children]],
    ["bad", say("links_down", links("bad").length), links("bad")],
    ["uncertain", say("refused", refused.length > 1 ? say("and_more", refused[0], refused.length - 1) : refused[0]), links("uncertain")],
    ...looks.map((look) => {
      const alike = cards.filter((card) => lookOf(card.sensor) === look);
      return [look, `${say(look === "shadow" ? "in_shadow" : look)} ${alike.length}`, alike.map((card) => card.element)];
    }),
  ].filter(([, , targets]) => targets.length);
}

function leadTo(element) {
  lastLedTo = element;
  element?.scrollIntoView();
}

function show() {
  if (state.sensors.some(({ name }, place) => cards[place]?.sensor.name !== name) || cards.length > state.sensors.length) buildCards();
  if (byId("links").rows.length > state.links.length) byId("links").replaceChildren();
  cards.forEach((card, place) => card.show(state.sensors[place], lost, state.speed, state.now_s));
  state.links.forEach(showLink);
  fill(byId("problems"), state.problems.map((problem) => make("li", {}, problem)));
  fill(byId("tally"), tally().map(([look, text]) => chip(look, text, "button")));
  document.body.classList.toggle("lost", lost);
  const [urgent] = tally().filter(([look]) => !["good", "shadow"].includes(look));
  document.title = [...urgent ? [urgent[1]] : [], state.title, "Fluesense"].join(" · ");
  byId("devices").hidden = !state.links.length;
  byId("lost").hidden = !lost || paused;  // a hidden tab did not ask
  write(byId("lost"), say("lost", moment(answeredAt / 1000)));
  write(byId("site"), state.title);
  const pace = state.speed === 1 ? "" : say("faster", state.speed);
  write(byId("about"), lost ? "" : `${say("running", duration(Math.ceil(state.uptime_s)))} ${pace}`);
  showSpan();
}

function translate() {
  document.documentElement.lang = language === "zh" ? "zh-CN" : "en";
  for (const element of document.querySelectorAll("[data-word]")) write(element, say(element.dataset.word));
  for (const element of document.querySelectorAll("[data-title]")) element.title = element.ariaLabel = say(element.dataset.title);
}

async function readState() {
  const askedAt = Date.now();
  try {
    state = await ask("state.json?", LOST_AFTER_MS);
    // Dated by the question: an answer that waited through a sleep of this computer is old.
    answeredAt = askedAt;
    span.now = state.now_s;
    if (!span.chosen && state.sensors.some((sensor) => sensor.hour)) span.length = HOURS_SPAN_S;
    span.lead = Math.max(0, ...state.sensors.map((sensor) => sensor.horizon_s));
    lost = isOld();
  } catch {
    lost = true;
  }
  show();
}

async function poll() {
  try {
    paused = document.hidden;
    if (paused) return;
    await readState();
    if (Math.abs(span.until - read.until) > span.length / 1000 || Date.now() - read.atMs > HISTORY_OLD_MS) {
      readHistory({ events: Date.now() >= eventsDueMs });
    }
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
  readState().then(readHistory);
};
byId("tally").onclick = ({ target }) => {
  const targets = tally()[[...byId("tally").children].indexOf(target)]?.[2] ?? [];
  leadTo(targets[(targets.indexOf(lastLedTo) + 1) % targets.length]);
};
byId("event-sensor").onchange = readEvents;
span.onchange = (moving) => (moving || lost ? drawTrends() : readHistory());
watchEvents((name) => leadTo(cards.find((card) => card.sensor.name === name)?.element));
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingTop = `${(byId("top").offsetHeight || document.querySelector("header").offsetHeight) + 8}px`;
  drawTrends();
}).observe(document.querySelector("header"));
document.addEventListener("visibilitychange", watch);
setInterval(watch, 250);
translate();
poll();
