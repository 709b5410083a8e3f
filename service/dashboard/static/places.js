// The addresses of the views, which live in the URL's fragment so that each can be bookmarked.

export function queryString(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const linkTo = (path, query = {}) => `#${path}${queryString(query)}`;

export function currentPlace() {
  const [path, ...rest] = location.hash.slice(1).split("?");
  return { path, query: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/** Note a view's choices in the address, without showing the view anew. */
export const remember = (path, query) => history.replaceState(null, "", linkTo(path, query));
