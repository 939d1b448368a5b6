# A lower triangular root that, unlike chol(), allows the zero variances of real data.
lower_root <- function(covariance) {
  parts <- eigen(covariance, symmetric = TRUE)
  upper <- qr.R(qr(sqrt(pmax(parts$values, 0)) * t(parts$vectors), tol = 0))
  t(upper * ifelse(diag(upper) < 0, -1, 1))
}

# The formula holds only names made here: x is a matrix, and z1, z2, ... are the columns of z.
fit_lmer <- function(y, x, z, unit, diagonal, reml, at) {
  colnames(z) <- slopes <- paste0("z", seq_len(ncol(z)))
  frame <- data.frame(y, x = I(x), z, unit = factor(unit))
  terms <- if (diagonal) slopes else paste(slopes, collapse = " + ")
  formula <- reformulate(c("0", "x", sprintf("(0 + %s | unit)", terms)), "y")
  # With few readings a unit there may be more random effects than rows, which is legitimate.
  options <- list(check.nobs.vs.nRE = "ignore", check.rankX = "stop.deficient")
  start <- NULL
  if (!is.null(at)) {
    start <- if (diagonal) sqrt(diag(at)) else lower_root(at)[lower.tri(at, diag = TRUE)]
    options <- c(options, list(optimizer = NULL, calc.derivs = FALSE))
  }
  control <- do.call(lme4::lmerControl, options)
  fit <- lme4::lmer(formula, frame, REML = reml, start = start, control = control)
  covariance <- matrix(0, ncol(z), ncol(z), dimnames = list(slopes, slopes))
  for (block in lme4::VarCorr(fit)) covariance[rownames(block), colnames(block)] <- block
  list(
    criterion = -2 * as.numeric(logLik(fit)),
    fixef = unname(lme4::fixef(fit)),
    se = unname(sqrt(diag(as.matrix(vcov(fit))))),
    ranef = unname(as.matrix(lme4::ranef(fit, condVar = FALSE)$unit[slopes])),
    covariance = unname(covariance),
    sigma = sigma(fit),
    fitted = unname(fitted(fit)),
    singular = lme4::isSingular(fit)
  )
}
