// Calls to the service. Paths are relative, so that the dashboard also works under a proxy's prefix.
import { askForKey, credentials } from "./key.js";
import { queryString } from "./places.js";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(url, options) {
  const sent = credentials();
  const response = await fetch(url, { ...options, headers: { ...options.headers, ...sent } }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.json();
  if (response.status === 401) {
    await askForKey(sent);
    return call(url, options);
  }
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.detail ?? `The server answered with status ${response.status}.`);
}

export const get = (path, query = {}, signal) => call(path + queryString(query), { signal });

export const seriesPath = (id) => `v1/series/${encodeURIComponent(id)}`;

export const postTable = (file, options) =>
  call(`v1/observations?${options}`, { method: "POST", headers: { "Content-Type": "text/csv" }, body: file });
