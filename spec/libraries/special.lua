-- Style: a statistics library. Coefficient tables, reflection by recursion, series and continued
-- fractions that stop on a tolerance, term generators passed as closures, and argument checks.
local special = { epsilon = 1e-15, max_terms = 300 }

local abs, exp, log, pi = math.abs, math.exp, math.log, math.pi

-- B(2k) / (2k (2k - 1)), the terms of Stirling's series.
local STIRLING = { 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360 }

local function polynomial(x, coefficients)
  local sum = 0
  for i = #coefficients, 1, -1 do
    sum = sum * x + coefficients[i]
  end
  return sum
end

function special.log_gamma(x)
  if x < 0.5 then return log(pi / abs(math.sin(pi * x))) - special.log_gamma(1 - x) end
  local product = 1
  while x < 12 do
    product, x = product * x, x + 1
  end
  return (x - 0.5) * log(x) - x + log(2 * pi) / 2 + polynomial(x ^ -2, STIRLING) / x - log(product)
end

-- Lentz's method for b0 + a1 / (b1 + a2 / (b2 + ...)); `term(n)` gives a(n) and b(n).
local function continued_fraction(first, term)
  local function nonzero(value) return abs(value) < 1e-30 and 1e-30 or value end
  local value = nonzero(first)
  local c, d = value, 0
  for n = 1, special.max_terms do
    local a, b = term(n)
    c, d = nonzero(b + a / c), 1 / nonzero(b + a * d)
    value = value * c * d
    if abs(c * d - 1) < special.epsilon then return value end
  end
  error(string.format("no convergence in %d terms", special.max_terms))
end

function special.gamma_p(a, x)
  if a <= 0 or x < 0 then error("gamma_p: bad arguments " .. a .. ", " .. x) end
  if x == 0 then return 0 end
  local front = exp(a * log(x) - x - special.log_gamma(a))
  if x >= a + 1 then
    return 1 - front / continued_fraction(x + 1 - a, function(n) return n * (a - n), x + 2 * n + 1 - a end)
  end
  local term, sum = 1 / a, 1 / a
  repeat
    a = a + 1
    term = term * x / a
    sum = sum + term
  until term < sum * special.epsilon
  return front * sum
end

function special.beta_i(a, b, x)
  if x <= 0 or x >= 1 then return x <= 0 and 0 or 1 end
  if x > (a + 1) / (a + b + 2) then return 1 - special.beta_i(b, a, 1 - x) end
  local log_beta = special.log_gamma(a) + special.log_gamma(b) - special.log_gamma(a + b)
  return x ^ a * (1 - x) ^ b / (a * exp(log_beta)) / continued_fraction(1, function(n)
    local m = n // 2
    local numerator = n % 2 == 0 and m * (b - m) or -(a + m) * (a + b + m)
    return numerator * x / ((a + n - 1) * (a + n)), 1
  end)
end

-- Miller's downward recurrence, kept in a list whose length depends on the arguments.
function special.bessel_j(order, x)
  local top = 2 * math.ceil((order + abs(x)) / 2) + 24
  local values, norm = { [top + 1] = 0, [top] = 1e-30 }, 0
  for k = top, 1, -1 do
    values[k - 1] = 2 * k / x * values[k] - values[k + 1]
    if k % 2 == 0 then norm = norm + 2 * values[k] end
  end
  return values[order] / (norm + values[0])
end

function special.chi_squared(degrees)
  local distribution = {}
  function distribution.cdf(x) return special.gamma_p(degrees / 2, x / 2) end
  function distribution.quantile(p)
    local low, high = 0, 1
    while distribution.cdf(high) < p do
      low, high = high, 2 * high
    end
    for _ = 1, 50 do
      local middle = (low + high) / 2
      if distribution.cdf(middle) < p then
        low = middle
      else
        high = middle
      end
    end
    return low
  end
  return distribution
end

return special
