const root = document.documentElement;
root.lang = navigator.language.startsWith("zh") ? "zh-CN" : "en";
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
  const { data, layout } = charts[element.dataset.chart];
  // One task each, so that the verdict shows before the charts are drawn.
  setTimeout(() => Plotly.newPlot(element, data, { ...layout, template }, { responsive: true, displayModeBar: false }));
}
