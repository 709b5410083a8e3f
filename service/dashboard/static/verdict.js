// Whether the forecasts were right, in words and figures.
import { element } from "./dom.js";
import { counted, percent, signedPercent } from "./format.js";

const NOMINAL = 0.8;
const FEWEST = 20; // forecasts to judge by
const LEVEL_SKILL = 0.05; // closer to zero than this is a draw

export function skillTone(skill) {
  if (skill == null || Math.abs(skill) < LEVEL_SKILL) return "plain";
  return skill > 0 ? "good" : "bad";
}

/** -1 if the intervals were too narrow, 1 if too wide, and 0 if chance explains the difference. */
function coverageFault({ coverage, count }) {
  const allowance = Math.max(0.07, 2 * Math.sqrt((NOMINAL * (1 - NOMINAL)) / count));
  return coverage != null && Math.abs(coverage - NOMINAL) > allowance ? Math.sign(coverage - NOMINAL) : 0;
}

function verdictOn(record) {
  if (!record || record.count < FEWEST || record.coverage == null) {
    return ["plain", "Too early to tell", `It takes ${FEWEST} scored forecasts; there are ${record?.count ?? 0}.`];
  }
  const [tone, fault, gap] = [skillTone(record.skill), coverageFault(record), percent(Math.abs(record.skill))];
  const error = { good: `${gap} smaller than`, bad: `${gap} larger than`, plain: "about the same as" }[tone];
  const reason =
    `${percent(record.coverage)} of values fell inside the 80% interval` +
    (record.skill == null ? "." : `, and the error was ${error} that of repeating the last season.`);
  if (tone === "bad") return ["bad", "A naive forecast has done better", reason];
  if (fault < 0) return ["fair", "The forecasts have been too confident", reason];
  if (fault > 0) return ["good", "The forecasts have held, with room to spare", reason];
  return ["good", "The forecasts have held", reason];
}

const score = (label, figure, tone) =>
  element("div", element(`span.figure.toned.${tone}`, figure), element("span.muted", label));

function scores(title, record) {
  const isJudged = record.count >= FEWEST;
  return element(
    "div.scores",
    element("span.label", { title: counted(record.count, "scored forecast") }, title),
    score("coverage", percent(record.coverage), isJudged && coverageFault(record) < 0 ? "fair" : "plain"),
    score("skill", signedPercent(record.skill), isJudged ? skillTone(record.skill) : "plain"),
  );
}

export function verdictCard(trackRecord) {
  const { one_step: next, ahead } = trackRecord ?? {};
  const [tone, verdict, reason] = verdictOn(next);
  return element(
    `section.card.verdict.${tone}`,
    element("div.words", element("h2", verdict), element("p.muted", reason)),
    next && scores("1 step ahead", next),
    ahead?.horizon > 1 && scores(`${ahead.horizon} steps ahead`, ahead),
  );
}
