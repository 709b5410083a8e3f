// The list of what happened to a series: its events, and the anomalies in view.
import { element } from "./dom.js";
import { counted, number, wallTime } from "./format.js";

const MOST_ANOMALIES = 4;

const entry = (kind, tone, text, detail) =>
  element("li", element(`span.badge.${tone}`, kind), element("div", text, element("div.muted", detail)));

export function eventList(events, { t, y, median, anomaly_score: scores, anomaly_threshold: threshold }) {
  const anomalies = t.map((_, i) => i).filter((i) => scores[i] >= threshold);
  const changes = events.map(({ kind, text, onset, detected }) =>
    entry(kind.replace("_", " "), "drifting", text, `Began ${wallTime(onset)}, noticed ${wallTime(detected)}`),
  );
  const outliers = anomalies
    .slice(-MOST_ANOMALIES)
    .reverse()
    .map((i) => entry("anomaly", "bad", `${number(y[i])}, where ${number(median[i])} was expected`, wallTime(t[i])));
  const unlisted = anomalies.length - outliers.length;
  return [
    changes.length === 0 && element("p.muted", "No lasting change has been found."),
    element("ul.events", changes, outliers),
    unlisted > 0 && element("p.muted", `The chart marks ${counted(unlisted, "more point")} as anomalous.`),
  ];
}
