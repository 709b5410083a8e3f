// How often values fell below each quantile, against how often they should.
import { axis, chart, dots, keyItem, line, valueAxis } from "./chart.js";
import { percent } from "./format.js";

export function calibrationChart(leaving) {
  const { node, draw } = chart("The share of values below each forecast quantile", 230, leaving);

  function show(calibration) {
    const levels = [0, ...(calibration?.levels ?? []), 1];
    const observed = levels.map((_, i) => calibration?.observed?.[i - 1] ?? null);
    draw({
      data: [levels, levels, observed],
      options: {
        padding: [10, 20, 0, 0],
        scales: { x: { time: false }, y: { range: [0, 1] } },
        axes: [axis({ values: (_, ticks) => ticks.map(percent), size: 28 }), valueAxis(percent)],
        series: [{}, line("muted", { width: 1, dash: [4, 4] }), line("accent", { width: 2, points: dots("accent", 6) })],
      },
      keyItems: [keyItem("measured", "Share of values below the quantile"), keyItem("ideal", "Ideal")],
      describePoint: (i) =>
        observed[i] != null && `${percent(observed[i])} of values fell below the ${percent(levels[i])} quantile`,
    });
  }

  return { node, show };
}
