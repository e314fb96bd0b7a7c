// What the browser keeps as a convenience.

export const recall = (storage, name) => JSON.parse(storage.getItem(`bayesd.${name}`));

export function remember(storage, name, value) {
  try {
    storage.setItem(`bayesd.${name}`, JSON.stringify(value));
  } catch {
    storage.removeItem(`bayesd.${name}`); // It does not fit, and an older one would mislead.
  }
}
