// Helpers for the report's HTML page (page.js): building DOM elements, formatting numbers, and
// drawing SVG charts. Text from a report is only ever inserted as a text node, so it cannot inject
// markup.
"use strict";

const SVG_TAGS = new Set(["svg", "g", "line", "path", "rect", "text", "title"]);

function element(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return node;
}

const known = (value) => typeof value === "number" && value >= 0;
const count = (value) => (known(value) ? value.toLocaleString("en") : "\u2013");
const percent = (share) => (known(share) ? `${Math.round(100 * share)}%` : "\u2013");

function size(bytes) {
  if (!known(bytes)) return "\u2013";
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** unit).toFixed(unit > 0 ? 1 : 0)} ${units[unit]}`;
}

function seconds(value) {
  if (!known(value)) return "\u2013";
  return value < 1 ? `${(1000 * value).toFixed(1)} ms` : `${value.toFixed(2)} s`;
}

const swatch = (colour) => element("span", { class: "swatch", style: `background:${colour}` });

function legend(series, valueOf = () => "") {
  return series.map((one) => element("span", {}, swatch(one.colour), one.name, valueOf(one)));
}

// Creates a chart's SVG with its horizontal grid lines, from 0 to `top`. Returns the SVG, the
// plot's left and bottom edges, the function `y` that maps a value to a coordinate, and a function
// that draws a limit line. Byte axes use steps based on powers of two, so that their labels are
// round numbers.
function frame({ width, height, top, format, label }) {
  const left = 72;
  const bottom = height - 22;
  const base = format === size ? 2 : 10;
  const power = base ** Math.floor(Math.log(top / 4) / Math.log(base));
  const step = [1, 2, 5, 10].map((times) => times * power).find((each) => top / each <= 5);
  const y = (value) => bottom - ((bottom - 8) * value) / (top * 1.04);
  const svg = element("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  for (let value = 0; value <= top * 1.04; value += step) {
    svg.append(
      element("line", { class: "rule", x1: left, x2: width, y1: y(value), y2: y(value) }),
      element("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    );
  }
  const drawLimit = (value) => svg.append(
    element("line", { class: "limit", x1: left, x2: width, y1: y(value), y2: y(value) }),
    element("text", { class: "limit-label", x: left + 4, y: y(value) - 4 }, `limit ${size(value)}`),
  );
  return { svg, left, bottom, y, drawLimit };
}

// Returns the labels of the time axis as [launch, text] pairs, at most about `most` of them. Each
// label gives a step and the time at its end, spaced as evenly as the timed steps allow. Without
// timed steps, the only label is the number of launches.
function timeTicks(stepEnds, lastLaunch, most) {
  const ticks = [];
  for (const [step, launch, ns] of stepEnds) {
    if (launch - (ticks.at(-1)?.[0] ?? 0) >= lastLaunch / most && launch <= lastLaunch) {
      ticks.push([launch, `step ${count(step)}, ${seconds(ns / 1e9)}`]);
    }
  }
  return ticks.length > 0 ? ticks : [[lastLaunch, `${count(lastLaunch)} launches`]];
}

// Draws the series as stacked areas, with kernel launches on the x axis. Hovering over the chart
// shows that sample's values in the legend. Returns null if there is nothing to draw.
function areaChart({ label, launches, stepEnds, series, format, limit, width }) {
  const shown = series.filter((one) => one.values.some((value) => value > 0));
  if (shown.length === 0 || launches.length < 2) return null;
  const totals = launches.map((_, i) => shown.reduce((sum, one) => sum + one.values[i], 0));
  const most = totals.reduce((a, b) => Math.max(a, b));
  const hasLimit = known(limit) && limit < 2 * most;
  const top = Math.max(most, hasLimit ? limit : 0);
  const { svg, left, bottom, y, drawLimit } = frame({ width, height: 230, top, format, label });
  const last = Math.max(launches.at(-1), 1);
  const x = (launch) => left + ((width - left) * launch) / last;
  let below = launches.map(() => 0);
  for (const one of shown) {
    const above = below.map((value, i) => value + one.values[i]);
    const points = (values) => values.map((v, i) => `${x(launches[i]).toFixed(1)},${y(v).toFixed(1)}`);
    const d = `M${points(above).join("L")}L${points(below).reverse().join("L")}Z`;
    svg.append(element("path", { d, fill: one.colour }));
    below = above;
  }
  if (hasLimit) drawLimit(limit);
  svg.append(element("text", { x: left, y: bottom + 17 }, "0"));
  for (const [launch, words] of timeTicks(stepEnds, last, (width - left) / 135)) {
    svg.append(
      element("line", { class: "tick", x1: x(launch), x2: x(launch), y1: bottom, y2: bottom + 18 }),
      element("text", { x: x(launch) - 4, y: bottom + 17, "text-anchor": "end" }, words),
    );
  }
  const key = element("div", { class: "legend" }, legend(shown));
  svg.addEventListener("pointermove", (event) => {
    const box = svg.getBoundingClientRect();
    const at = ((event.clientX - box.left) / box.width) * width;
    const i = launches.findIndex((launch) => x(launch) >= at);
    key.replaceChildren(...legend(shown, (one) => ` ${format(one.values.at(i))}`));
  });
  svg.addEventListener("pointerleave", () => key.replaceChildren(...legend(shown)));
  return [svg, key];
}

// Draws one stacked bar of byte counts for each name.
function barChart({ label, names, series, width }) {
  const totals = names.map((_, i) => series.reduce((sum, one) => sum + one.values[i], 0));
  const top = Math.max(...totals, 1) * 1.08;
  const { svg, left, bottom, y } = frame({ width, height: 200, top, format: size, label });
  const slot = (width - left) / names.length;
  names.forEach((name, i) => {
    const middle = left + slot * (i + 0.5);
    let below = 0;
    for (const one of series) {
      const above = below + one.values[i];
      const box = { x: middle - slot / 3, width: slot / 1.5, y: y(above), height: y(below) - y(above) };
      const tip = element("title", {}, `${one.name}: ${size(one.values[i])}`);
      svg.append(element("rect", { ...box, fill: one.colour }, tip));
      below = above;
    }
    svg.append(
      element("text", { x: middle, y: y(below) - 4, "text-anchor": "middle" }, size(below)),
      element("text", { x: middle, y: bottom + 17, "text-anchor": "middle" }, name),
    );
  });
  return [svg, element("div", { class: "legend" }, legend(series))];
}
