// Draws the figures, and keeps every chart over time on one range and at the step that suits it.
"use strict";
const report = JSON.parse(document.getElementById("figures").textContent);
const MAX_POINTS = 1000;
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
    // A value holds for its step, so the last one needs an end.
    const y = [...levels[level], levels[level].at(-1)];
    const x = y.map((_, step) => report.range[0] + step * dx);
    return { ...trace, x, y, line: { ...trace.line, shape: "hv" } };
  });
  if (overTime(key)) layout.xaxis.range = [...range];
  // Keeps the lines that the reader has hidden.
  layout.legend.uirevision = key;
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
const asNumber = (x) => (typeof x === "string" ? Date.parse(`${x.replace(" ", "T")}${"T00:00".slice(Math.max(x.length - 10, 0))}Z`) : x);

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
