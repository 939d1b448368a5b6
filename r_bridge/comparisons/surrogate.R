# The surrogate from its definition: one dense covariance matrix over the raw runs, with no
# collapsing of replicates and no Kronecker algebra. kriging.py describes `model`.

numeric_inputs <- function(table, inputs) {
  values <- vapply(inputs, function(input) {
    x <- table[[input$columns[1]]]
    if (length(input$columns) > 1) {
      x <- sqrt(rowSums(table[input$columns]^2)) # a mixture's imbalance
    } else if (!is.null(input$level)) {
      x <- as.integer(x) == input$level
    } else if (!is.null(input$range)) {
      to <- if (input$logged) log else identity
      x <- (to(x) - to(input$range[1])) / diff(to(input$range))
    }
    (x - input$origin) / input$extent
  }, numeric(nrow(table)))
  matrix(values, nrow(table))
}

clamp <- function(x) pmin(pmax(x, -0.5), 0.5)

# A component's inputs, warped and divided by their length scales.
coordinates <- function(component, table, model) {
  x <- t(numeric_inputs(table, model$inputs[component$inputs]))
  if (!is.null(component$bend)) {
    inside <- clamp(x)
    bend <- inside * (2 * x - inside)
    wave <- sin(2 * pi * inside) / (2 * pi) - (x - inside)
    x <- x + component$bend * bend + component$wave * wave
  }
  t(x / component$length_scales)
}

level_of <- function(table, factor) match(as.integer(table[[factor$column]]), factor$levels)

# A product over blocks of sums over components.
covariance <- function(first, second, model) {
  of_component <- function(component) {
    a <- coordinates(component, first, model)
    b <- coordinates(component, second, model)
    squares <- matrix(0, nrow(a), nrow(b))
    for (j in seq_len(ncol(a))) squares <- squares + outer(a[, j], b[, j], "-")^2
    k <- component$variance * exp(-squares)
    for (factor in component$factors) {
      k <- k * factor$correlation[level_of(first, factor), level_of(second, factor), drop = FALSE]
    }
    k
  }
  of_block <- function(block) Reduce(function(sum, part) sum + of_component(part), block, 0)
  Reduce(function(product, block) product * of_block(block), model$blocks, model$scale^2)
}

# The model without the noise that paired runs share.
surface_of <- function(model) {
  model$blocks <- lapply(model$blocks, Filter, f = function(component) !component$is_noise)
  model
}

prior_variance <- function(table, model) {
  run <- table[1, , drop = FALSE]
  drop(covariance(run, run, model))
}

noise_variance <- function(table, model) {
  noise <- model$noise
  logs <- drop(clamp(numeric_inputs(table, model$inputs[noise$inputs])) %*% noise$slopes)
  for (factor in noise$factors) {
    logs <- logs + (factor$effects - mean(factor$effects))[level_of(table, factor)]
  }
  model$scale^2 * noise$variance * exp(logs)
}

# The response on the scale where it is Gaussian, less a centre that only guards against rounding.
linked <- function(y, model) {
  if (model$logit) y <- qlogis((y - model$bounds[1]) / diff(model$bounds))
  y - model$centre
}

# The mean of a run; where its logit is normal, by the nine-point Gauss-Hermite rule.
expected <- function(mean, variance, model) {
  if (is.null(model$bounds)) return(mean)
  if (!model$logit) return(pmin(pmax(mean, model$bounds[1]), model$bounds[2]))
  jacobi <- matrix(0, 9, 9)
  jacobi[cbind(2:9, 1:8)] <- sqrt(1:8)
  rule <- eigen(jacobi, symmetric = TRUE)
  share <- plogis(mean + outer(sqrt(variance), rule$values)) %*% rule$vectors[1, ]^2
  model$bounds[1] + diff(model$bounds) * drop(share)
}

report <- function(log_likelihood, constant, mean, variance, new, model) {
  shared <- prior_variance(new, model) - prior_variance(new, surface_of(model))
  noise <- noise_variance(new, model) + shared
  list(
    log_likelihood = log_likelihood,
    constant = model$centre + constant,
    prediction = expected(model$centre + mean, model$calibration * variance + noise, model),
    se = sqrt(variance),
    noise_sd = sqrt(noise)
  )
}

base_r <- function(runs, y, new, model) {
  total <- covariance(runs, runs, model)
  diag(total) <- diag(total) + noise_variance(runs, model)
  root <- chol(total)
  whiten <- function(x) backsolve(root, x, transpose = TRUE)
  ones <- whiten(rep(1, length(y)))
  z <- whiten(linked(y, model))
  constant_variance <- if (model$zero_mean) 0 else 1 / sum(ones^2)
  constant <- constant_variance * sum(ones * z)
  z <- z - constant * ones
  cross <- whiten(covariance(runs, new, surface_of(model)))
  variance <- pmax(prior_variance(runs, surface_of(model)) - colSums(cross^2), 0) +
    constant_variance * (1 - colSums(cross * ones))^2
  log_likelihood <- sum(dnorm(z, log = TRUE)) - sum(log(diag(root)))
  report(log_likelihood, constant, constant + colSums(cross * z), variance, new, model)
}

# For a single product. Levels that all share one correlation are the corners of a simplex.
dice_kriging <- function(runs, y, new, model) {
  design <- function(table) {
    parts <- lapply(unlist(model$blocks, recursive = FALSE), function(component) {
      corners <- lapply(component$factors, function(factor) {
        edge <- sqrt(-log(factor$correlation[2, 1]) / 2)
        edge * outer(level_of(table, factor), seq_along(factor$levels), "==")
      })
      do.call(cbind, c(list(coordinates(component, table, model)), corners))
    })
    as.data.frame(unname(do.call(cbind, parts)))
  }
  x <- design(runs)
  ranges <- rep(sqrt(1 / 2), ncol(x)) # its kernel is exp(-(distance / range)^2 / 2)
  variance <- prior_variance(runs, model)
  fit <- DiceKriging::km(
    design = x, response = linked(y, model), covtype = "gauss",
    coef.trend = if (model$zero_mean) 0, coef.cov = ranges, coef.var = variance,
    noise.var = noise_variance(runs, model)
  )
  found <- DiceKriging::predict.km(fit, design(new), type = if (model$zero_mean) "SK" else "UK")
  log_likelihood <- sum(dnorm(fit@z, log = TRUE)) - sum(log(diag(fit@T)))
  report(log_likelihood, unname(fit@trend.coef), found$mean, found$sd^2, new, model)
}
