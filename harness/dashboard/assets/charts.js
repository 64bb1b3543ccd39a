// Draws each figure's data with uPlot. Lines differ in dashes too, so that they read without colour.
"use strict";

const COLOURS = ["#7d8590", "#2f81f7", "#db6d28", "#a371f7", "#2ea043"];
const DASHES = [[2, 3], [], [9, 4], [9, 3, 2, 3], [4, 4]];
const HEIGHT = 200;
const ink = () => getComputedStyle(document.body).color;
const rounded = (value) => (value == null ? "-" : value.toLocaleString("en", { maximumSignificantDigits: 4 }));

function drawShifts(plot, shifts) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = ink();
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([]);
  ctx.font = `${12 * devicePixelRatio}px system-ui, sans-serif`;
  shifts.forEach(({ time, label }, index) => {
    const x = plot.valToPos(time, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) return;
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    ctx.textAlign = x > bbox.left + bbox.width / 2 ? "right" : "left";
    ctx.fillText(` ${label} `, x, bbox.top + bbox.height - (8 + 14 * (index % 4)) * devicePixelRatio);
  });
  ctx.restore();
}

function draw(figure) {
  const { times, lines, shifts } = JSON.parse(figure.querySelector("script").textContent);
  const box = figure.querySelector(".plot");
  const data = [times];
  const series = [{ label: "UTC" }];
  const bands = [];
  for (const { name, style, points } of lines) {
    const colour = COLOURS[style % COLOURS.length];
    const [value, low, high] = [0, 1, 2].map((part) => points.map((point) => point && point[part]));
    const edge = { class: "edge", width: 0, stroke: colour, points: { show: false }, spanGaps: true };
    const describe = (_plot, _value, _series, at) =>
      at == null || value[at] == null ? "-" : `${rounded(value[at])} (${rounded(low[at])} to ${rounded(high[at])})`;
    bands.push({ series: [data.length + 2, data.length + 1], fill: `${colour}26` });
    data.push(value, low, high);
    series.push(
      { label: name, stroke: colour, width: 2, dash: DASHES[style % DASHES.length], spanGaps: true, value: describe },
      { ...edge },
      { ...edge },
    );
  }
  const axis = { stroke: ink, grid: { stroke: "#8883", width: 1 }, ticks: { show: false } };
  const margin = times.length > 1 ? 0 : 3600;
  const plot = new uPlot(
    {
      width: box.clientWidth,
      height: HEIGHT,
      tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
      scales: { x: { range: (_plot, min, max) => (margin ? [times[0] - margin, times[0] + margin] : [min, max]) } },
      axes: [{ ...axis }, { ...axis, size: 52 }],
      legend: { markers: { dash: (_plot, index) => borderFor(series[index].dash) } },
      series,
      bands,
      hooks: { draw: [(drawn) => drawShifts(drawn, shifts)] },
    },
    data,
    box,
  );
  new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height: HEIGHT })).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(false, true));
}

function borderFor(dash) {
  if (!dash?.length) return "solid";
  return dash[0] <= 2 ? "dotted" : "dashed";
}

document.querySelectorAll(".chart").forEach(draw);
