// What the browser keeps as a convenience: the draft request, and titles for fits, which the service does not name.

const MOST_TITLES = 500;
const LONGEST_TITLE = 100;

export const recall = (storage, name) => JSON.parse(storage.getItem(`bayesd.${name}`));

export function remember(storage, name, value) {
  try {
    storage.setItem(`bayesd.${name}`, JSON.stringify(value));
  } catch {
    storage.removeItem(`bayesd.${name}`); // It does not fit, and an older one would mislead.
  }
}

const titles = () => recall(localStorage, "titles") ?? [];

export const shortId = (id) => id.slice(0, 8);

export const titleOf = (id) => new Map(titles()).get(id) ?? `Fit ${shortId(id)}`;

/** With no title, forgets the fit. */
export function setTitle(id, title) {
  const kept = titles().filter(([other]) => other !== id);
  if (title) kept.push([id, title.length > LONGEST_TITLE ? `${title.slice(0, LONGEST_TITLE)}…` : title]);
  remember(localStorage, "titles", kept.slice(-MOST_TITLES));
}
