// An example of each of the four systems.

import { columns, repeat } from "./simulator.js";

function ratings(random) {
  const row = () => {
    const [price, service, decor, noise, parking] = repeat(5, () => random.normal());
    return {
      rating: random.normal(6 - 0.5 * price + 0.9 * service + 0.2 * decor, 0.8),
      price,
      service,
      decor,
      noise,
      parking,
    };
  };
  return columns(repeat(120, row));
}

/** Demand raises both the price and the quantity. Supply raises the quantity and lowers the price. */
function market(random) {
  let [price, quantity] = [0, 0];
  const row = () => {
    const [demand, supply] = [random.normal(), random.normal()];
    price = 0.5 * price + 0.8 * (demand - supply);
    quantity = 0.4 * quantity + 0.5 * (demand + supply);
    return { price, quantity };
  };
  return columns(repeat(120, row));
}

/** Two GARCH(1,1) series whose correlation drifts. */
function returns(random) {
  let variances = [1, 1];
  const row = (day) => {
    const correlation = 0.4 + 0.4 * Math.sin(day / 40);
    const first = random.normal();
    const shocks = [first, random.normal(correlation * first, Math.sqrt(1 - correlation ** 2))];
    const values = shocks.map((shock, series) => shock * Math.sqrt(variances[series]));
    variances = values.map((value, series) => 0.1 + 0.15 * value ** 2 + 0.75 * variances[series]);
    return { stocks: values[0], bonds: values[1] };
  };
  return columns(repeat(300, row));
}

function interviews(random) {
  const chances = { Elder: [0.6, 0.7, 0.1], Hazel: [0.7, 0.1, 0.5], Nettle: [0.4, 0.4, 0.2], Willow: [0.05, 0.3, 0.6] };
  const informant = (index) =>
    Object.entries(chances).map(([sp_name, uses]) => {
      const [food, medicine, craft] = uses.map((chance) => random.bernoulli(chance));
      return { informant: `I${index + 1}`, sp_name, food, medicine, craft };
    });
  return columns(repeat(15, informant).flat());
}

export const SYSTEMS = [
  {
    title: "Model averaging",
    about: "Which of five predictors explain a rating? `price` and `service` do, and `decor` a little.",
    model: { kind: "model_averaging", response: "rating" },
    simulate: ratings,
  },
  {
    title: "Structural VAR",
    about: "Demand and supply shocks, told apart by priors on the slopes of the two curves.",
    model: {
      kind: "structural_var",
      series: ["price", "quantity"],
      shocks: ["demand", "supply"],
      lags: 2,
      A: [
        ["truncated(student_t(3, 0.6, 0.6), lower=0)", 1],
        ["truncated(student_t(3, -0.6, 0.6), upper=0)", 1],
      ],
    },
    simulate: market,
  },
  {
    title: "DCC-GARCH",
    about: "Two series of returns, whose volatilities and correlation change over time.",
    model: { kind: "dcc_garch", series: ["stocks", "bonds"] },
    simulate: returns,
  },
  {
    title: "Ethnobotany",
    about: "Fifteen informants report the uses of four plants.",
    model: { kind: "ethnobotany" },
    simulate: interviews,
  },
];
