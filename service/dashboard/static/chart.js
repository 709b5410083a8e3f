// A uPlot chart that follows its box's width and the colour scheme, with a key and a readout under the cursor.
import { element, fill } from "./dom.js";
import { number } from "./format.js";

const FONT = "12px system-ui, sans-serif";

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const line = (name, options) => ({ stroke: () => colour(name), width: 1.5, points: { show: false }, ...options });

export const dots = (name, size) => ({ show: true, size, stroke: () => colour(name), fill: () => colour(name) });

export const axis = (options) => ({
  font: FONT,
  stroke: () => colour("muted"),
  grid: { stroke: () => colour("grid"), width: 1 },
  ticks: { show: false },
  ...options,
});

export const valueAxis = (format = number) =>
  axis({
    values: (_, ticks) => ticks.map(format),
    size: (_, labels) => 16 + 7.5 * Math.max(4, ...(labels ?? []).map((label) => label.length)),
  });

// Each row: the least seconds between ticks, their form, and a second line for when the year, month or day turns.
const TIME_LABELS = [
  [31_536_000, "{YYYY}", null, null, null],
  [2_419_200, "{MMM}", "\n{YYYY}", null, null],
  [86_400, "{D} {MMM}", "\n{YYYY}", null, null],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
  [0.001, "{mm}:{ss}.{fff}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
].map((row) => [...row, null, null, null, 1]);

export const overTime = (zone) => ({
  tzDate: (time) => uPlot.tzDate(new Date(time * 1000), zone),
  axes: [axis({ values: TIME_LABELS, space: 70, size: 42, grid: { show: false } }), valueAxis()],
});

export const keyItem = (kind, text) => element("span.key-item", element(`i.${kind}`), text);

export function chart(description, height, leaving) {
  const [key, readout] = [element("div.key"), element("div.readout")];
  const box = element("div.plot", { role: "img", ariaLabel: description });
  let plot, plotLayout, describe;
  const size = () => ({ width: box.clientWidth, height: box.clientWidth < 500 ? Math.min(height, 240) : height });
  const read = ({ cursor }) => fill(readout, cursor.idx != null && describe(cursor.idx));

  const resizing = new ResizeObserver(() => requestAnimationFrame(() => plot?.setSize(size())));
  resizing.observe(box);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  scheme.addEventListener("change", () => plot?.redraw(), { signal: leaving });
  leaving.addEventListener("abort", () => {
    resizing.disconnect();
    plot?.destroy();
    plot = null;
  });

  /** The options are read again only when `layout` differs from the last call's; otherwise the cursor stays put. */
  function draw({ layout, options, data, keyItems, describePoint }) {
    describe = describePoint;
    fill(key, keyItems);
    if (plot && layout === plotLayout) return plot.setData(data);
    plot?.destroy();
    plotLayout = layout;
    const cursor = { y: false, drag: { x: false, y: false }, points: { show: false } };
    const hooks = { setCursor: [read], ...options.hooks };
    plot = new uPlot({ ...size(), legend: { show: false }, cursor, ...options, hooks }, data, box);
  }

  return { node: element("div.chart", key, box, readout), draw };
}
