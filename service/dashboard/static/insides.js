// The filter's insides: χ over time and now, the change probability, and the discrepancy.
import { chart, colour, keyItem, line, overTime, valueAxis } from "./chart.js";
import { element, fill } from "./dom.js";
import { counted, NONE, percent, seconds, twoPlaces, wallTime } from "./format.js";

const HUES = 6;
const MEANINGS = new Map([
  ["bias", "values come in above the forecast"],
  ["expected_move", "moves go further than expected"],
  ["last_innovation", "a miss is followed by one like it"],
  ["last_deviation", "departures persist longer than expected"],
]);

const steps = (count) => (count == null ? NONE : counted(Math.round(count), "step"));

function facts(drift) {
  const { value, half_life: halfLife, effective_history: history } = drift.discrepancy ?? {};
  return [
    ["Change probability", percent(drift.change_probability)],
    ["Since the last change", steps(drift.steps_since_change)],
    ["Discrepancy", twoPlaces(value)],
    ["Half-life of the past", steps(halfLife)],
    ["Effective history", steps(history)],
  ].map(([name, figure]) => element("div", element("dt.muted", name), element("dd", figure)));
}

const beliefRow = ([name, { mean, sd, text }]) =>
  element(
    "tr",
    element("td", element("code", name)),
    element("td.estimate", text ? text.slice(text.lastIndexOf(": ") + 2) : `${twoPlaces(mean)} ± ${twoPlaces(sd)}`),
    element("td.muted", text ? "the effect of one unit" : MEANINGS.has(name) && `above 0: ${MEANINGS.get(name)}`),
  );

export function insidesPanel(leaving) {
  const { node, draw } = chart("χ and the change probability over time", 240, leaving);
  const [figures, beliefs] = [element("dl.facts"), element("tbody")];

  function show(drift, chiNow, { t, features, change_probability: probability }, zone) {
    fill(figures, facts(drift));
    fill(beliefs, Object.entries(chiNow ?? {}).map(beliefRow));
    // Covariates' effects are in their own units, and would flatten the rest.
    const names = Object.keys(features).filter((name) => !chiNow?.[name]?.text);
    const { tzDate, axes } = overTime(zone);
    draw({
      layout: JSON.stringify([zone, names]),
      data: [t.map(seconds), probability, ...names.map((name) => features[name])],
      options: {
        tzDate,
        scales: { probability: { range: [0, 1] } },
        axes: [...axes, { ...valueAxis(percent), scale: "probability", side: 1, grid: { show: false } }],
        series: [
          {},
          line("past", { scale: "probability", width: 0, fill: () => colour("past") }),
          ...names.map((_, i) => line(`hue-${i % HUES}`)),
        ],
      },
      keyItems: [...names.map((name, i) => keyItem(`hue-${i % HUES}`, name)), keyItem("past", "Change probability")],
      describePoint: (i) =>
        [
          wallTime(t[i]),
          ...names.map((name) => `${name} ${twoPlaces(features[name][i])}`),
          `change ${percent(probability[i])}`,
        ].join(" · "),
    });
  }

  return { node: element("div", figures, node, element("table.beliefs", beliefs)), show };
}
