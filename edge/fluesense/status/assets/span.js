// The span of time that all charts and the event list show, and the ways to change it. Times are Unix seconds.

import { byId, keepInAddress } from "./dom.js";

const LEAST_S = 5, MOST_S = 4e8, DRAG_PX = 8;

const asked = new URLSearchParams(location.search);
const bounded = (seconds) => Math.min(Math.max(seconds, LEAST_S), MOST_S);
const field = (seconds) => new Date((seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) * 1000).toISOString().slice(0, 19);

export const span = {
  length: bounded(+asked.get("span") || 600),
  chosen: asked.has("span"),
  end: +asked.get("until") > MOST_S && +asked.get("until") < 1e10 ? +asked.get("until") : null,  // null follows the present
  now: Date.now() / 1000,
  lead: 0,  // the longest horizon, so that all charts have one axis
  first: null,  // of the history
  get until() { return this.end ?? this.now; },
  get since() { return this.until - this.length; },
  onchange: () => {},  // told whether a gesture is still going on
};

export function setSpan(since, until, moving = false) {
  span.length = bounded(until - since);
  span.chosen = true;
  span.end = until >= span.now ? null : Math.max(until, MOST_S);
  if (!moving) keepInAddress({ span: +span.length.toFixed(1), until: span.end && span.end.toFixed(1) });
  showSpan();
  span.onchange(moving);
}

function zoom(factor, around = span.end ? span.until - span.length / 2 : span.now, moving = false) {
  const ratio = bounded(span.length * factor) / span.length;
  setSpan(around - (around - span.since) * ratio, around + (span.until - around) * ratio, moving);
}

export function showSpan() {
  for (const button of byId("spans").children) {
    button.setAttribute("aria-pressed", !span.end && Math.abs(+button.dataset.span - span.length) < 0.01);
  }
  byId("later").disabled = byId("present").disabled = !span.end;
  if (byId("range").contains(document.activeElement)) return;
  byId("since").value = field(span.since);
  byId("until").value = field(span.until);
}

byId("spans").onclick = ({ target }) => {
  if (target.dataset.span) setSpan(span.now - (+target.dataset.span || (span.now - (span.first ?? span.since)) * 1.02), span.now);
};
byId("earlier").onclick = () => setSpan(span.since - span.length / 2, span.until - span.length / 2);
byId("later").onclick = () => setSpan(span.since + span.length / 2, span.until + span.length / 2);
byId("closer").onclick = () => zoom(0.5);
byId("wider").onclick = () => zoom(2);
byId("present").onclick = () => setSpan(span.now - span.length, span.now);
byId("range").onchange = () => {
  const [since, until] = ["since", "until"].map((id) => new Date(byId(id).value) / 1000);
  if (since > 0 && since < until) setSpan(since, Math.min(until, Math.max(span.now, since + LEAST_S)));
};

// A mouse drags out a span, and zooms by Ctrl and its wheel. One finger pans, and two pinch.
// `chart.timeAt(clientX)` is of the last drawing; `chart.point` and `chart.select` show what is meant.
export function watchGestures(svg, chart) {
  const fingers = new Map();
  let start = null, wheeling;

  const begin = () => {
    start = { xs: [...fingers.values()], since: span.since, until: span.until, timeAt: chart.timeAt, moved: start?.moved };
  };
  svg.onpointerdown = (event) => {
    if (event.button || !chart.timeAt) return;
    svg.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event.clientX);
    begin();
    chart.point(event.clientX);
  };
  svg.onpointermove = (event) => {
    if (!fingers.has(event.pointerId)) return chart.point?.(event.clientX);
    fingers.set(event.pointerId, event.clientX);
    const [a, b] = start.xs, [nowA, nowB] = fingers.values();
    start.moved ||= Math.abs(nowA - a) > DRAG_PX || fingers.size > 1;
    if (!start.moved) return;
    if (event.pointerType === "mouse") return chart.select(a, nowA);
    const ratio = fingers.size > 1 ? Math.max(Math.abs(b - a), DRAG_PX) / Math.max(Math.abs(nowB - nowA), DRAG_PX) : 1;
    const moved = (seconds) => start.timeAt(a) + (seconds - start.timeAt(nowA)) * ratio;
    setSpan(moved(start.since), moved(start.until), true);
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    if (!fingers.delete(event.pointerId)) return;
    if (fingers.size) return begin();
    const { moved, xs, timeAt } = start;
    start = null;
    chart.select();
    if (!moved) return;
    if (event.pointerType !== "mouse") setSpan(span.since, span.until);
    else if (Math.abs(event.clientX - xs[0]) > DRAG_PX) setSpan(...[xs[0], event.clientX].map(timeAt).sort((x, y) => x - y));
  };
  svg.onpointerleave = (event) => event.pointerType === "mouse" && chart.point?.();
  svg.ondblclick = (event) => chart.timeAt && zoom(4, chart.timeAt(event.clientX));
  svg.addEventListener("wheel", (event) => {
    if (!event.ctrlKey || !chart.timeAt) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, Math.min(chart.timeAt(event.clientX), span.until), true);
    clearTimeout(wheeling);
    wheeling = setTimeout(() => setSpan(span.since, span.until), 150);
  }, { passive: false });
}
