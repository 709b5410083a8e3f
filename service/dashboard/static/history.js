// The history as the model met it, the forecast's fan, anomalies and events.
import { chart, colour, dots, keyItem, line, overTime } from "./chart.js";
import { number, seconds, wallTime } from "./format.js";

const FAN = ["0.025", "0.1", "0.25", "0.5", "0.75", "0.9", "0.975"];
export const FAN_LEVELS = FAN.join();

const blanks = (count) => Array(count).fill(null);

function drawEvents({ ctx, bbox, scales, valToPos }, events) {
  const ratio = devicePixelRatio;
  let freeFrom = Infinity; // the newest event comes first, and keeps its label where two would collide
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("event");
  ctx.lineWidth = 1.5 * ratio;
  ctx.font = `600 ${12 * ratio}px system-ui, sans-serif`;
  ctx.textAlign = "right";
  ctx.textBaseline = "top";
  ctx.setLineDash([4 * ratio, 3 * ratio]);
  for (const { onset, kind } of events) {
    if (seconds(onset) < scales.x.min) continue;
    const [x, label] = [valToPos(seconds(onset), "x", true), kind.replace("_", " ")];
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    if (x > freeFrom) continue;
    ctx.fillText(label, x - 6 * ratio, bbox.top);
    freeFrom = x - ctx.measureText(label).width - 12 * ratio;
  }
  ctx.restore();
}

export function historyChart(leaving) {
  const { node, draw } = chart("The history and the forecast", 340, leaving);
  let shownEvents = [];

  function show(timeline, forecast, events, zone) {
    shownEvents = events;
    const { y, low, high, anomaly_score: scores, anomaly_threshold: threshold } = timeline;
    const [past, ahead] = [timeline.t.length, forecast?.t.length ?? 0];
    const stamps = [...timeline.t, ...(forecast?.t ?? [])];
    const anomalies = y.map((value, i) => (scores[i] >= threshold ? value : null));
    // The fan opens from the newest value.
    const fan = FAN.map((level) => [...blanks(past - 1), y.at(-1), ...(forecast?.quantiles[level] ?? [])]);
    const [oneStep, seen] = [[low, high], [y, anomalies]].map((pair) => pair.map((each) => [...each, ...blanks(ahead)]));
    const edge = line("accent", { width: 0 });
    const band = (upper, lower, name) => ({ series: [upper, lower], fill: () => colour(name) });
    // A value between two missing ones has no line to show it.
    const isolated = (plot, column) =>
      plot.data[column].flatMap((v, i, all) => (v != null && all[i - 1] == null && all[i + 1] == null ? [i] : []));

    function describePoint(i) {
      const range = (from, to) => (from == null ? "" : ` (80%: ${number(from)} to ${number(to)})`);
      const value =
        i < past
          ? `${y[i] == null ? "missing" : number(y[i])}${anomalies[i] == null ? "" : ", an anomaly"}` +
            (low[i] == null ? "" : `; expected ${number(timeline.median[i])}${range(low[i], high[i])}`)
          : `forecast ${number(fan[3][i])}${range(fan[1][i], fan[5][i])}`;
      return `${wallTime(stamps[i])} · ${value}`;
    }

    draw({
      layout: zone,
      data: [stamps.map(seconds), ...oneStep, ...fan, ...seen],
      options: {
        ...overTime(zone),
        series: [
          {},
          edge,
          edge,
          ...FAN.map((level) => (level === "0.5" ? line("accent", { width: 2 }) : edge)),
          line("ink", { width: 1.25, points: { ...dots("ink", 4), filter: isolated } }),
          line("bad", { width: 0, points: dots("bad", 9) }),
        ],
        bands: [band(2, 1, "past"), band(9, 3, "fan"), band(8, 4, "fan"), band(7, 5, "fan")],
        hooks: { draw: [(plot) => drawEvents(plot, shownEvents)] },
      },
      keyItems: [
        keyItem("observed", "Observed"),
        keyItem("past", "Expected a step before (80%)"),
        keyItem("fan", "Forecast (50, 80, 95%)"),
        keyItem("anomaly", "Anomaly"),
        keyItem("onset", "Event"),
      ],
      describePoint,
    });
  }

  return { node, show };
}
