// Seeded random numbers for the examples, so that an example is the same request each time.

export class Simulator {
  #state = 20_240_229;

  /** The minimal standard generator, with the multiplier of Park, Miller and Stockmeyer (1993). */
  uniform() {
    this.#state = (this.#state * 48_271) % 2_147_483_647;
    return this.#state / 2_147_483_647;
  }

  /** Box and Muller (1958). */
  normal(mean = 0, sd = 1) {
    return mean + sd * Math.sqrt(-2 * Math.log(this.uniform())) * Math.cos(2 * Math.PI * this.uniform());
  }

  bernoulli(chance) {
    return Number(this.uniform() < chance);
  }
}

export const repeat = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Rows as columns, with numbers rounded to two places. */
export function columns(rows) {
  const rounded = (value) => (typeof value === "number" ? Number(value.toFixed(2)) : value);
  return Object.fromEntries(Object.keys(rows[0]).map((name) => [name, rows.map((row) => rounded(row[name]))]));
}
