// Draws the figures, and keeps every chart over time on one range and at the step that suits it.
"use strict";
const report = JSON.parse(document.getElementById("figures").textContent);
const MAX_POINTS = 1000;
const PAPER_PX = 680; // A4, within the margins
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "autosize",
  modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
};
const overTime = (key) => report.figures[key].traces.some((trace) => trace.levels);

function draw(key, range, level) {
  const { traces, layout } = structuredClone(report.figures[key]);
  const dx = report.levels[level].dx;
  const data = traces.map(({ levels, ...trace }) => {
    trace = { type: "scatter", mode: "lines", hoverlabel: { namelength: -1 }, ...trace };
    if (!levels) return trace;
    // Only the steps in view, so that the vertical scale fits them.
    const [first, end] = range.map((x) => Math.max((x - report.range[0]) / dx, 0));
    const y = levels[level].slice(Math.floor(first), Math.ceil(end));
    y.push(y.at(-1)); // a value holds for its step, so the last one needs an end
    const x = y.map((_, step) => report.range[0] + (Math.floor(first) + step) * dx);
    return { ...trace, x, y, line: { ...trace.line, shape: "hv" } };
  });
  if (overTime(key)) layout.xaxis.range = [...range];
  // Keeps the lines that the reader has hidden.
  layout.legend.uirevision = key;
  // A finger that crosses a chart must scroll the page.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  return Plotly.react(key, data, layout, CONFIG);
}

function show(keys, range) {
  const finest = report.levels.length - 1;
  const whole = range === report.range;
  const level = !whole && (range[1] - range[0]) / report.levels[finest].dx <= MAX_POINTS ? finest : 0;
  for (const step of document.querySelectorAll(".step")) step.textContent = report.levels[level].name;
  return Promise.all(keys.map((key) => draw(key, range, level)));
}

// Plotly gives a date's range as text, in the chart's own time.
function asNumber(x) {
  if (typeof x !== "string") return x;
  const [day, clock = ""] = x.split(" ");
  return Date.parse(`${day}T${clock}${"00:00".slice(clock.length)}Z`);
}

// Plotly does not notice that paper is narrower than the window.
function setWidth(width) {
  for (const key of Object.keys(report.figures)) Plotly.relayout(key, { width });
}
addEventListener("beforeprint", () => setWidth(PAPER_PX));
addEventListener("afterprint", () => setWidth(null));

const drawn = show(Object.keys(report.figures), report.range).then(() => {
  const keys = Object.keys(report.figures).filter(overTime);
  for (const key of keys) {
    const chart = document.getElementById(key);
    chart.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) show(keys, report.range);
      else if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) {
        show(keys, chart.layout.xaxis.range.map(asNumber));
      }
    });
  }
});
