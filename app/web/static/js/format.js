// Numbers and names as text. A figure that is undefined is a dash.

const NONE = "–";
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));

export const fixed = (value, decimals) => value?.toFixed(decimals) ?? NONE;

export const whole = (value) => (value === null ? NONE : Math.round(value).toLocaleString("en"));

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Down to the third significant digit of `spread`, so that a narrow interval far from 0 keeps its width. */
export function measured(value, spread = value) {
  if (value === null) return NONE;
  if (value === 0 && !spread) return "0";
  const last = spread ? magnitude(spread) - 2 : magnitude(value) - 4;
  const isFarFromOne = Math.abs(value) >= 1e9 || (last < -6 && Math.abs(value) < 1e-3);
  if (value && isFarFromOne) return value.toExponential(clamp(magnitude(value) - last, 1, 15));
  const text = value.toFixed(clamp(-last, 0, 15));
  return value && Number(text) === 0 ? value.toPrecision(1) : text; // Only 0 is shown as 0.
}

export const seconds = (value) => (value < 1 ? `${Math.max(1, Math.round(1000 * value))} ms` : `${value.toFixed(1)} s`);

export const moment = (text) => new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const sentenceCase = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const shortId = (id) => id.slice(0, 8);

export const titleOf = ({ id, title }) => title ?? `Fit ${shortId(id)}`;
