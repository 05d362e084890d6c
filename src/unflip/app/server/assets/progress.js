// What the answers show so far, and what more of them would buy.

import { byId, count, element } from "./dom.js";

const [WIDTH, HEIGHT] = [300, 86]; // of the chart, in its own units
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function showShare(id, [value, low, high]) {
  const range = element("small", {}, `${percent(low)} to ${percent(high)}`);
  byId(id).replaceChildren(element("b", {}, percent(value)), range);
}

// Each point of the trail is [answers, value, low, high].
function showTrail(trail) {
  const chart = byId("trail");
  chart.toggleAttribute("hidden", trail.length < 2);
  if (trail.length < 2) return;
  const [first, last] = [trail[0][0], trail.at(-1)[0]];
  const top = Math.max(0.001, ...trail.map((point) => point[3]));
  const line = (end) =>
    trail.map((point) => [(WIDTH * (point[0] - first)) / (last - first), HEIGHT * (1 - point[end] / top)]);
  chart.querySelector("polygon").setAttribute("points", [...line(2), ...line(3).reverse()].join(" "));
  chart.querySelector("polyline").setAttribute("points", line(1).join(" "));
  const [start, end] = chart.querySelectorAll("text");
  start.textContent = first.toLocaleString("en");
  end.textContent = count(last, "answer");
}

function describeForecast({ n_answers, n_fixes, margin }) {
  const fixes = n_fixes < 0.5 ? "mend no more labels" : `mend about ${count(n_fixes, "label")}`;
  const range = margin === null ? "" : `, and bring the range of those left to ±${(100 * margin).toFixed(1)} points`;
  return `The next ${count(n_answers, "answer")} would likely ${fixes}${range}.`;
}

export function showProgress(progress) {
  const isMeasured = progress.errors_left !== null;
  byId("measured").hidden = !isMeasured;
  byId("unmeasured").hidden = isMeasured;
  byId("forecast").textContent = progress.forecast ? describeForecast(progress.forecast) : "";
  if (isMeasured) {
    showShare("noise-rate", progress.noise_rate);
    showShare("errors-left", progress.errors_left);
    showTrail(progress.trail);
    const [, low, high] = progress.errors_left.map((share) => Math.round(share * progress.n_rows));
    const rows = low === high ? count(high, "row") : `${low.toLocaleString("en")} to ${count(high, "row")}`;
    byId("rows-left").textContent = `${rows} would be wrong if you finished now. Ranges are 95% intervals.`;
  } else {
    const { n_verified: value, n_needed } = progress;
    byId("needed").textContent = n_needed
      ? `About ${count(n_needed, "more answer")} will show how many labels are wrong.`
      : progress.caveat;
    Object.assign(byId("towards"), { hidden: !n_needed, max: value + n_needed || 1, value });
  }
}
