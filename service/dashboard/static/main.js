// Shows the view that the address names.
import { addingView } from "./adding.js";
import { get } from "./api.js";
import { fleetView } from "./fleet.js";
import { currentPlace } from "./places.js";
import { seriesView } from "./series.js";

const VIEWS = { "/add": addingView, "/series": seriesView };
let leaving = new AbortController();

function show() {
  leaving.abort();
  leaving = new AbortController();
  const { path, query } = currentPlace();
  document.title = "Motecast";
  document.getElementById("view").replaceChildren((VIEWS[path] ?? fleetView)(query, leaving.signal));
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
// A file that misses the drop zone would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
show();
document.getElementById("demo").hidden = !(await get("dashboard/server.json")).demo;
