// How to get data in: a dropped CSV, or a request.
import { postTable } from "./api.js";
import { card, element, fill } from "./dom.js";
import { counted, whole } from "./format.js";
import { credentials } from "./key.js";
import { linkTo } from "./places.js";

const MOST_REASONS = 5;

function receiptOf(file, { accepted, duplicates, corrected, rejected, notes }) {
  const counts = { "already there": duplicates, corrected, rejected: rejected.length };
  const others = Object.entries(counts).map(([what, count]) => (count ? `, ${whole(count)} ${what}` : ""));
  const remarks = [...rejected.slice(0, MOST_REASONS).map(({ reason }) => `Rejected: ${reason}`), ...notes];
  return element(
    `div.notice.${rejected.length ? "fair" : "good"}`,
    element("strong", `${file.name}: ${counted(accepted, "row")} accepted${others.join("")}. `),
    element("a", { href: linkTo("/") }, "See the series"),
    remarks.length > 0 && element("ul", remarks.map((remark) => element("li", remark))),
  );
}

function dropZone() {
  const outcome = element("div", { role: "status" });
  const options = element("input", { type: "text", placeholder: "date_order=dmy&id_column=Store", spellcheck: false });

  async function send(files) {
    const outcomes = [];
    for (const file of files) {
      fill(outcome, element("p.notice", `Sending ${file.name}…`));
      const refused = (error) => element("p.notice.bad", element("strong", `${file.name}: `), error.message);
      const posting = postTable(file, new URLSearchParams(options.value.trim()));
      outcomes.push(await posting.then((receipt) => receiptOf(file, receipt), refused));
    }
    fill(outcome, outcomes);
  }

  const picker = element("input.unseen", { type: "file", accept: ".csv,.tsv,.txt", multiple: true });
  picker.onchange = () => {
    send([...picker.files]);
    picker.value = ""; // so that the same file can be chosen again, with other options
  };
  const zone = element("label.drop", picker, element("strong", "Drop a CSV here"), "or choose a file");
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    send([...event.dataTransfer.files]);
  };
  return [zone, element("label.field", "Options, if the file needs any", options), outcome];
}

function requestExample() {
  const url = new URL("v1/series/sales/observations", location.href);
  const rows = [12.5, 14].map((y, day) => `  {"t": "2026-03-0${day + 1}", "y": ${y}}`).join(",\n");
  const key = credentials().Authorization ? '  -H "Authorization: Bearer $MOTECAST_API_KEY" \\\n' : "";
  return element("pre", { tabIndex: 0 }, `curl ${url} \\\n${key}  -d '{"observations": [\n${rows}]}'`);
}

export function addingPanel(title) {
  return element(
    "div.stack",
    element("h1", title),
    element(
      "div.pair",
      card("From a file", "A time column and one column for each series, or unique_id, ds and y.", ...dropZone()),
      card(
        "From a program",
        "Post observations as they happen. The first one makes the series, and there is nothing to train.",
        requestExample(),
        element("p.muted", "To look around first, start the server with ", element("code", "--demo"), "."),
      ),
    ),
  );
}

export const addingView = () => addingPanel("Add data");
