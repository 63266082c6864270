const root = document.documentElement;
const language = new URLSearchParams(location.search).get("lang") ?? navigator.language;
root.lang = language.startsWith("zh") ? "zh-CN" : "en";
document.getElementById("language").onclick = () => (root.lang = root.lang === "en" ? "zh-CN" : "en");

const axis = { gridcolor: "#e9ecf0", zeroline: false, zerolinecolor: "#98a4b3", automargin: true, exponentformat: "e" };
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#5d6877" },
    margin: { l: 40, r: 10, t: 8, b: 24 },
    showlegend: false,
    hovermode: "x unified",
    xaxis: { ...axis, ticklabelstandoff: 3 },
    yaxis: { ...axis, ticklabelstandoff: 4 },
  },
};
const charts = JSON.parse(document.getElementById("charts").textContent);
for (const element of document.querySelectorAll("[data-chart]")) {
  const { data, layout, steps } = charts[element.dataset.chart];
  if (steps) {
    // The traces share their times, which come as differences. Plotly would put numbers in the viewer's zone.
    let at = 0;
    const x = steps.map((step) => (at += step)).map((t) => (layout.xaxis.type ? new Date(t).toISOString().slice(0, -1) : t));
    for (const trace of data) trace.x = trace.places?.map((place) => x[place]) ?? x;
  }
  // One task each, so that the verdict shows before the charts are drawn.
  setTimeout(() => Plotly.newPlot(element, data, { ...layout, template }, { responsive: true, displayModeBar: false }));
}

// A chart keeps the size that the window gave it, so the page takes its printed width before it is printed.
function layOut(forPaper) {
  root.classList.toggle("paper", forPaper);
  for (const chart of document.querySelectorAll(".js-plotly-plot")) Plotly.relayout(chart, { autosize: true });
}
addEventListener("beforeprint", () => layOut(true));
addEventListener("afterprint", () => layOut(false));
