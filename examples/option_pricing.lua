-- Prices options by Monte Carlo, with one element for each path, and checks the European call against the
-- Black-Scholes formula.
--   lua5.4 examples/option_pricing.lua [thousands of paths]
local gpu = require("gpufunc")

local paths = 1000 * math.floor(tonumber(arg[1] or 500))
local market = { spot = 100, rate = 0.03, volatility = 0.2 }
local option = { strike = 105, years = 1, barrier = 85, fixings = 52 }
local discount = math.exp(-market.rate * option.years)

local function gaussian() return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random()) end

---Simulates one path, and returns the discounted payoff of each kind of call option.
local function simulate()
  local dt = option.years / option.fixings
  local drift, spread = (market.rate - market.volatility ^ 2 / 2) * dt, market.volatility * math.sqrt(dt)
  local price, total, lowest = market.spot, 0, market.spot
  for _ = 1, option.fixings do
    price = price * math.exp(drift + spread * gaussian())
    total, lowest = total + price, math.min(lowest, price)
  end
  local function call(underlying) return discount * math.max(underlying - option.strike, 0) end
  return {
    european = call(price),
    asian = call(total / option.fixings),
    knockout = lowest > option.barrier and call(price) or 0,
  }
end

local function black_scholes()
  local function normal_cdf(z) return gpu.erfc(-z / math.sqrt(2)) / 2 end
  local spread = market.volatility * math.sqrt(option.years)
  local d = math.log(market.spot / (discount * option.strike)) / spread + spread / 2
  return market.spot * normal_cdf(d) - discount * option.strike * normal_cdf(d - spread)
end

local function estimate(payoff) return payoff:mean(), payoff:std() / math.sqrt(paths) end

gpu.seed(2024)
local payoffs = gpu.generate(paths, simulate)

print(("%d paths on %s"):format(paths, gpu.device()))
for _, kind in ipairs({ "european", "asian", "knockout" }) do
  print(("%-14s %.4f +- %.4f"):format(kind, estimate(payoffs[kind])))
end
print(("%-14s %.4f"):format("Black-Scholes", black_scholes()))

local price, standard_error = estimate(payoffs.european)
assert(math.abs(price - black_scholes()) < 4 * standard_error, "the simulation disagrees with the formula")
