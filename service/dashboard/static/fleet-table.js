// The fleet's rows. Each keeps its element across refreshes, so that a click or the focus is not lost.
import { badge, element, fill } from "./dom.js";
import { ago, NONE, percent, signedPercent } from "./format.js";
import { linkTo } from "./places.js";
import { skillTone } from "./verdict.js";

function latestEvent({ status, event }) {
  return event ? element(status === "drifting" ? "span" : "span.muted", event.text) : element("span.none", NONE);
}

const COLUMNS = [
  { name: "status", title: "Status", cell: ({ status }) => badge(status) },
  { name: "event", title: "Latest event", cell: latestEvent },
  {
    name: "skill",
    title: "Skill",
    hint: "How much smaller the error is than that of repeating the last season",
    cell: ({ skill }) => element(`span.toned.${skillTone(skill)}`, signedPercent(skill)),
  },
  {
    name: "coverage",
    title: "Coverage",
    hint: "The share of values inside the 80% interval",
    cell: ({ coverage }) => percent(coverage),
  },
  { name: "newest", title: "Newest", cell: ({ newest }) => ago(newest) },
];

const newRow = (id) =>
  element(
    "tr",
    element("td.id", element("a", { href: linkTo("/series", { id }) }, id)),
    COLUMNS.map(({ name }) => element(`td.${name}`)),
  );

export function fleetTable() {
  const body = element("tbody");
  const titles = COLUMNS.map(({ name, title, hint }) => element(`th.${name}`, { title: hint ?? "" }, title));
  let rows = new Map();

  function show(series) {
    rows = new Map(series.map(({ id }) => [id, rows.get(id) ?? newRow(id)]));
    series.forEach((each, place) => {
      const row = rows.get(each.id);
      COLUMNS.forEach(({ cell }, column) => fill(row.cells[column + 1], cell(each)));
      if (body.rows[place] !== row) body.insertBefore(row, body.rows[place] ?? null);
    });
    while (body.rows.length > series.length) body.deleteRow(-1);
  }

  const head = element("thead", element("tr", element("th.id", "Series"), titles));
  return { node: element("table.fleet", head, body), show };
}
