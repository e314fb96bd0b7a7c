// Example programs and formulas.

import { columns, repeat } from "./simulator.js";

const program = (...lines) => ({ kind: "program", code: lines.join("\n") });

export const PROGRAMS = [
  {
    title: "A coin",
    about: "The chance of heads, which has a closed form.",
    model: program("heads ~ binomial(tosses, p)", "p ~ beta(2, 2)"),
    simulate: (random) => ({ heads: repeat(40, () => random.bernoulli(0.65)).filter(Boolean).length, tosses: 40 }),
  },
  {
    title: "Partial pooling",
    about: "Six sites, whose means come from one population.",
    model: program(
      "y ~ normal(theta[site], sigma)",
      "theta[levels(site)] ~ normal(mu, tau)",
      "",
      "mu ~ normal(0, 20)",
      "tau ~ half_normal(5)",
      "sigma ~ half_normal(5)",
    ),
    simulate(random) {
      const sites = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Oak"].map((site) => [site, random.normal(10, 2)]);
      return columns(sites.flatMap(([site, mean]) => repeat(6, () => ({ y: random.normal(mean, 1.5), site }))));
    },
  },
  {
    title: "Regression with outliers",
    about: "Student-t errors keep a few wild points from pulling the line. The true slope is 2.",
    model: program(
      "y ~ student_t(4, a + b * x, sigma)",
      "",
      "a ~ normal(0, 5)",
      "b ~ normal(0, 5)",
      "sigma ~ exponential(1)",
      "",
      "# Its mean is a probability.",
      "rising = b > 0",
    ),
    simulate: (random) =>
      columns(repeat(40, (row) => ({ x: row / 10, y: random.normal(1 + row / 5, row % 10 === 3 ? 5 : 0.6) }))),
  },
];

export const FORMULAS = [
  {
    title: "Logistic regression",
    about: "The chance of a cure rises with the dose.",
    model: { kind: "formula", formula: "cured ~ dose", family: "bernoulli", priors: { b: "normal(0, 2)" } },
    simulate: (random) =>
      columns(repeat(80, (row) => ({ dose: row % 5, cured: random.bernoulli(1 / (1 + Math.exp(2 - (row % 5)))) }))),
  },
  {
    title: "Varying slopes",
    about: "Each plant has its own starting height and rate of growth.",
    model: { kind: "formula", formula: "height ~ week + (week | plant)" },
    simulate(random) {
      const plant = (index) => {
        const [start, rate] = [random.normal(20, 3), random.normal(2, 0.6)];
        return repeat(6, (week) => ({ height: random.normal(start + rate * week, 1), week, plant: `P${index + 1}` }));
      };
      return columns(repeat(9, plant).flat());
    },
  },
  {
    title: "A smooth curve",
    about: "A penalised spline finds a wave.",
    model: { kind: "formula", formula: "y ~ s(x)" },
    simulate: (random) => columns(repeat(60, (row) => ({ x: row / 10, y: random.normal(Math.sin(row / 10), 0.3) }))),
  },
];
