// The list of what happened in the span. A line leads to its time in the charts.

import { byId, chip, fill, make, write } from "./dom.js";
import { setSpan } from "./span.js";
import { duration, moment, say } from "./words.js";

const NAMED_SENSORS = 3, LEAST_MARGIN_S = 120;
const LOOKS = { bad: "bad", no_scans: "bad", link: "bad", write: "bad", uncertain: "uncertain", no_advice: "uncertain", tag: "uncertain", suspect: "suspect",
  over_limit: "over", saturated: "exhausted", not_followed: "unfollowed" };

let listed = [];

function line({ start_s, end_s, kind, sensors, reason, cause, reagent, lasts, times, seconds }) {
  const named = sensors.slice(0, NAMED_SENSORS).join(", "), length = end_s > start_s ? duration(end_s - start_s) : "";
  return make("tr", { tabIndex: 0 },
    make("td", {}, moment(start_s)),
    make("td", {}, lasts ? say("lasts", length) : length, make("small", {}, times > 1 ? say("recurring", times, duration(seconds)) : "")),
    make("td", {}, chip(LOOKS[kind] ?? (reason === "killed" ? "uncertain" : "note"), say(`event_${kind}`, reagent))),
    make("td", { title: sensors.join(", ") }, sensors.length > NAMED_SENSORS ? say("and_more", named, sensors.length - NAMED_SENSORS) : named),
    make("td", {}, cause));
}

export function showEvents({ events, more, unread }) {
  listed = events;
  fill(byId("event-lines"), events.map(line));
  write(byId("to-events"), say("events_count", `${events.length}${more ? "+" : ""}`));
  byId("event-lines").parentElement.hidden = !events.length;
  write(byId("event-note"), unread ? say("unread", unread) : more ? say("more_events") : events.length ? "" : say("no_events"));
}

export function watchEvents(showSensor) {
  byId("event-lines").onclick = byId("event-lines").onkeydown = ({ target, key }) => {
    const event = listed[target.closest("tr").sectionRowIndex];
    if (key ? key !== "Enter" : `${getSelection()}`) return;
    const margin = Math.max((event.end_s - event.start_s) / 2, LEAST_MARGIN_S);
    setSpan(event.start_s - margin, event.end_s + margin);
    showSensor(event.sensors[0]);
  };
}
