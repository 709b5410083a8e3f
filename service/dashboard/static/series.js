// The series view: whether the forecasts were right comes first, and the filter's insides last.
import { get, Refusal, seriesPath } from "./api.js";
import { calibrationChart } from "./calibration.js";
import { badge, card, choice, element, fill } from "./dom.js";
import { eventList } from "./events.js";
import { ago, counted } from "./format.js";
import { FAN_LEVELS, historyChart } from "./history.js";
import { insidesPanel } from "./insides.js";
import { keepCurrent } from "./live.js";
import { linkTo, remember } from "./places.js";
import { verdictCard } from "./verdict.js";

const SPANS = ["100", "250", "1000"]; // steps of history
const HORIZON_SHARE = 0.16; // of the history in view

/** A series that cannot be forecast still has a history to show, so the reason becomes a note. */
function withoutForecast(error) {
  if (error instanceof Refusal && error.status < 500) return { notes: [`No forecast: ${error.message}`] };
  throw error;
}

/** The forecast of one target, from the newest step in the timeline on: a point may arrive between the two calls. */
function forecastAfter(timeline, answer, target) {
  if (!answer.t) return null;
  const first = answer.t.indexOf(timeline.t.at(-1)) + 1;
  const quantiles = Object.entries((target ? answer.targets[target] : answer).quantiles);
  return {
    t: answer.t.slice(first),
    quantiles: Object.fromEntries(quantiles.map(([level, values]) => [level, values.slice(first)])),
  };
}

function description({ freq, steps, timezone, covariates, newest }) {
  const parts = [counted(steps, "step") + (freq ? ` of ${freq}` : ""), timezone, newest && `newest ${ago(newest)}`];
  return [...parts, covariates.length > 0 && `with ${covariates.join(", ")}`].filter(Boolean).join(" · ");
}

export function seriesView(query, leaving) {
  const chosen = { id: query.id ?? "", target: query.target, steps: SPANS.includes(query.steps) ? query.steps : "" };
  const path = seriesPath(chosen.id);
  const span = () => chosen.steps || SPANS[innerWidth < 700 ? 0 : 1];
  let drawnVersion, summary;

  function choose(changes) {
    remember("/series", Object.assign(chosen, changes));
    drawnVersion = null;
    refreshNow();
  }

  const [status, about, targets] = [element("span"), element("p.muted"), element("span")];
  const [verdict, notes, events] = [element("div"), element("div.notes.muted"), element("div")];
  const [history, calibration, insides] = [historyChart, calibrationChart, insidesPanel].map((make) => make(leaving));
  const spanOptions = SPANS.map((steps) => [steps, `Last ${steps} steps`]);
  const spans = choice("History", spanOptions, span(), (steps) => choose({ steps }));
  const details = element(
    "div.stack",
    { hidden: true },
    card("History and forecast", null, history.node, notes),
    element(
      "div.pair",
      card("Events and anomalies", null, events),
      card("Calibration", "On the dashed line, the forecast's probabilities mean what they say.", calibration.node),
    ),
    card("Inside the filter", "χ is how the series departs from what the encoder expects; 0 is not at all.", insides.node),
  );

  async function redraw(drift, signal) {
    summary = await get(path, {}, signal);
    const target = summary.targets.includes(chosen.target) ? chosen.target : summary.targets[0];
    const names = summary.targets.map((name) => [name, name]);
    fill(targets, target && choice("Target", names, target, (name) => choose({ target: name })));
    details.hidden ||= !summary.freq || !summary.newest;
    if (!summary.freq || !summary.newest) return;
    const horizon = Math.ceil(HORIZON_SHARE * Math.max(Math.min(span(), summary.steps), 25));
    const [timeline, forecast] = await Promise.all([
      get(`${path}/timeline`, { limit: span(), target }, signal),
      get(`${path}/forecast`, { horizon, quantiles: FAN_LEVELS }, signal).catch(withoutForecast),
    ]);
    const ownEvents = drift.events.filter(({ subject }) => subject === target || !summary.targets.includes(subject));
    details.hidden = timeline.t.length === 0;
    if (details.hidden) return;
    history.show(timeline, forecastAfter(timeline, forecast, target), ownEvents, summary.timezone);
    fill(notes, forecast.notes.map((note) => element("p", note)));
    fill(events, eventList(drift.events, timeline));
    calibration.show(timeline.calibration);
    insides.show(drift, target ? drift.chi[target] : drift.chi, timeline.chi, summary.timezone);
  }

  async function refresh(signal) {
    const drift = await get(`${path}/drift`, {}, signal);
    fill(status, badge(drift.status));
    fill(verdict, verdictCard(drift.track_record));
    // The timeline replays the log, so it is asked for only when the series has changed.
    if (drift.version !== drawnVersion) await redraw(drift, signal);
    drawnVersion = drift.version;
    fill(about, description(summary));
  }

  const refreshNow = keepCurrent(refresh, leaving);
  document.title = `${chosen.id} · Motecast`;
  return element(
    "div.stack",
    element(
      "div.heading",
      element(
        "div.title",
        element("a.back", { href: linkTo("/") }, "← All series"),
        element("div.name", element("h1", chosen.id), status),
        about,
      ),
      element("div.choices", targets, spans),
    ),
    verdict,
    details,
  );
}
