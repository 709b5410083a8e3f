// The fleet view: all series, worst first.
import { addingPanel } from "./adding.js";
import { get } from "./api.js";
import { element } from "./dom.js";
import { fleetTable } from "./fleet-table.js";
import { whole } from "./format.js";
import { keepCurrent } from "./live.js";
import { remember } from "./places.js";

const PAGE = 50;
const TYPING_PAUSE_MS = 150;
const STATUSES = {
  drifting: "changed lately",
  stale: "feed has stopped",
  warming: "too young to judge",
  stable: "as expected",
};

function statusTile(status, onclick) {
  const count = element("span.figure");
  const parts = [element("span.label", status), count, element("span.muted", STATUSES[status])];
  return { status, count, button: element(`button.tile.${status}`, { onclick }, parts) };
}

export function fleetView(query, leaving) {
  const filter = { status: query.status ?? "", search: query.search ?? "" };
  let cursors = []; // of the pages after the first, up to the one shown
  let nextCursor, typing;

  function turnTo(pages) {
    cursors = pages;
    refreshNow();
  }

  function narrow(changes) {
    if (leaving.aborted) return;
    remember("/", Object.assign(filter, changes));
    turnTo([]);
  }

  const tiles = Object.keys(STATUSES).map((status) =>
    statusTile(status, () => narrow({ status: filter.status === status ? "" : status })),
  );
  const search = element("input", { type: "search", placeholder: "Search by id", ariaLabel: "Search by id" });
  search.value = filter.search;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(narrow, TYPING_PAUSE_MS, { search: search.value });
  };
  const [heading, table, page] = [element("h1"), fleetTable(), element("span.muted")];
  const previous = element("button", { onclick: () => turnTo(cursors.slice(0, -1)) }, "Previous");
  const next = element("button", { onclick: () => turnTo([...new Set([...cursors, nextCursor])]) }, "Next");
  const pager = element("nav.pager", previous, page, next);
  const nothing = element("p.nothing.muted", "No series matches.");
  const view = element(
    "div.stack",
    { hidden: true },
    element("div.heading", heading, search),
    element("div.tiles", tiles.map(({ button }) => button)),
    element("section.card.flush", table.node, nothing, pager),
  );
  const welcome = Object.assign(addingPanel("No series yet"), { hidden: true });
  // Once a file is on its way the panel becomes the page for adding data, or its receipt would vanish unread.
  let isAdding = false;
  for (const kind of ["drop", "change"]) {
    welcome.addEventListener(kind, () => {
      isAdding = true;
      welcome.querySelector("h1").textContent = "Add data";
      remember("/add", {});
    });
  }

  async function refresh(signal) {
    if (isAdding) return;
    const { counts, series, cursor } = await get("v1/drift", { ...filter, cursor: cursors.at(-1), limit: PAGE }, signal);
    const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
    view.hidden = isAdding || (total === 0 && !filter.search);
    welcome.hidden = !view.hidden;
    heading.textContent = `${whole(total)} series`;
    for (const { status, count, button } of tiles) {
      count.textContent = whole(counts[status]);
      button.ariaPressed = filter.status === status;
    }
    table.show(series);
    nextCursor = cursor;
    nothing.hidden = series.length > 0;
    page.textContent = `Page ${cursors.length + 1}, worst first`;
    previous.disabled = cursors.length === 0;
    next.disabled = !cursor;
    pager.hidden = previous.disabled && next.disabled;
  }

  const refreshNow = keepCurrent(refresh, leaving);
  return element("div", view, welcome);
}
