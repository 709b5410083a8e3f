// The API key. It is asked for when the server refuses a call, and kept until the tab is closed.

const STORED_AS = "motecast-key";
const [form, view, docs, forget] = ["key", "view", "docs", "forget"].map((id) => document.getElementById(id));
let entered;

export function credentials() {
  const key = sessionStorage.getItem(STORED_AS);
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** A link cannot carry the key, so /docs would only answer 401. */
function showLinks() {
  docs.hidden = Boolean(credentials().Authorization) || !form.hidden;
  forget.hidden = !credentials().Authorization;
}

function showForm(isShown) {
  [form.hidden, view.hidden] = [!isShown, isShown];
  showLinks();
}

/** Resolves once there is a key to try. Calls that were refused together share one prompt. */
export async function askForKey(refused) {
  if (!entered && refused.Authorization !== credentials().Authorization) return; // one has been entered since
  entered ??= new Promise((resolve) => {
    sessionStorage.removeItem(STORED_AS);
    form.querySelector(".notice").hidden = !refused.Authorization;
    showForm(true);
    form.elements.key.focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(STORED_AS, form.elements.key.value.trim());
      form.reset();
      showForm(false);
      entered = undefined;
      resolve();
    };
  });
  await entered;
}

forget.onclick = () => {
  sessionStorage.removeItem(STORED_AS);
  location.reload();
};
showLinks();
