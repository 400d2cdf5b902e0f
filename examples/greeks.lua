-- The Greeks of a European call by Monte Carlo: the mean derivative of one path's payoff. They are
-- checked against the Black-Scholes formulas.
--   lua5.4 examples/greeks.lua [thousands of paths]
local gpu = require("gpufunc")

local paths = 1000 * math.floor(tonumber(arg[1] or 500))
local market = { spot = 100.0, volatility = 0.2, rate = 0.03, years = 1.0 }
local strike, steps = 105, 52

local function gaussian() return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random()) end

local payoff = gpu.func(function(_, m)
  local dt = m.years / steps
  local drift, spread = (m.rate - m.volatility ^ 2 / 2) * dt, m.volatility * math.sqrt(dt)
  local price = m.spot
  for _ = 1, steps do
    price = price * math.exp(drift + spread * gaussian())
  end
  return math.exp(-m.rate * m.years) * math.max(price - strike, 0)
end)

local function black_scholes(m)
  local function cdf(z) return gpu.erfc(-z / math.sqrt(2)) / 2 end
  local spread, discounted_strike = m.volatility * math.sqrt(m.years), strike * math.exp(-m.rate * m.years)
  local d = math.log(m.spot / discounted_strike) / spread + spread / 2
  local vega = m.spot * math.exp(-d * d / 2) * math.sqrt(m.years / (2 * math.pi))
  return {
    spot = cdf(d),
    volatility = vega,
    rate = m.years * discounted_strike * cdf(d - spread),
    years = vega * m.volatility / (2 * m.years) + m.rate * discounted_strike * cdf(d - spread),
  }
end

-- The first argument is the path's number. The gradient with respect to a record is a record: here,
-- four arrays from one pass.
gpu.seed(2024)
local gradient, exact = gpu.generate(paths, payoff:grad(2), market), black_scholes(market)

print(("%d paths on %s\n%-7s %19s %14s"):format(paths, gpu.device(), "", "Monte Carlo", "Black-Scholes"))
for _, greek in ipairs({ { "delta", "spot" }, { "vega", "volatility" }, { "rho", "rate" }, { "-theta", "years" } }) do
  local name, field = greek[1], greek[2]
  local mean, standard_error = gradient[field]:mean(), gradient[field]:std() / math.sqrt(paths)
  print(("%-7s %9.4f +- %.4f %14.4f"):format(name, mean, standard_error, exact[field]))
  assert(math.abs(mean - exact[field]) < 4 * standard_error, "the simulation disagrees with the formula")
end
