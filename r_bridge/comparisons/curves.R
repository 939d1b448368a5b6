spline_columns <- function(times, knots, degree) splines::splineDesign(knots, times, degree + 1)

# The likelihood from its definition, for coefficients whose covariance is sigma^2 root root'.
# `fixed` numbers the splines that enter the mean.
profile_at <- function(root, units, fixed, reml) {
  parts <- lapply(units, function(unit) {
    z <- unit[, -1, drop = FALSE] %*% root
    inner <- diag(ncol(z)) + crossprod(z)
    data <- unit[, c(1, fixed + 1), drop = FALSE]
    weights <- solve(inner, crossprod(z, data))
    list(
      log_det = determinant(inner)$modulus, weights = weights,
      products = crossprod(data - z %*% weights) + crossprod(weights)
    )
  })
  total <- function(name) Reduce(`+`, lapply(parts, `[[`, name))
  products <- total("products")
  precision <- products[-1, -1]
  beta <- solve(precision, products[-1, 1])
  freedom <- sum(vapply(units, nrow, 0)) - reml * length(fixed)
  noise <- (products[1, 1] - sum(beta * products[-1, 1])) / freedom
  criterion <- total("log_det") + reml * determinant(precision)$modulus +
    freedom * (1 + log(2 * pi * noise))
  blups <- vapply(parts, function(part) drop(root %*% part$weights %*% c(1, -beta)), root[, 1])
  list(
    criterion = as.numeric(criterion), fixef = beta, se = sqrt(noise * diag(solve(precision))),
    sigma = sqrt(noise), ranef = unname(t(blups))
  )
}

# lme4 has no reduced-rank term, so base R evaluates the fit and then tries to improve on it.
reduced_rank <- function(y, splines, unit, root, fixed, reml) {
  units <- split.data.frame(cbind(y, splines), unit)
  criterion <- function(entries) profile_at(matrix(entries, nrow(root)), units, fixed, reml)$criterion
  search <- optim(c(root), criterion, method = "BFGS", control = list(maxit = 3))
  c(profile_at(root, units, fixed, reml), best = search$value)
}

# Principal components of the curves on a fine grid, by the midpoint rule.
grid_eigenvalues <- function(covariance, knots, degree) {
  breaks <- unique(knots)
  widths <- rep(diff(breaks) / 2000, each = 2000)
  values <- spline_columns(breaks[1] + cumsum(widths) - widths / 2, knots, degree) * sqrt(widths)
  sort(Re(eigen(covariance %*% crossprod(values), only.values = TRUE)$values), decreasing = TRUE)
}
