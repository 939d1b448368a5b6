unit_scale <- function(x, lower, upper, logged) {
  if (is.factor(x)) return(as.integer(x))
  to <- if (logged) log else identity
  (to(x) - to(lower)) / (to(upper) - to(lower))
}

# The mean over pairs of 1 / prod(distance^2), to the power 1 / columns. Logs avoid overflow.
from_definition <- function(x, levels, nominal) {
  logs <- 0
  for (j in seq_len(ncol(x))) {
    distance <- as.vector(dist(x[, j], "manhattan"))
    if (nominal[j]) distance <- distance > 0
    logs <- logs - 2 * log(distance + if (is.na(levels[j])) 0 else 1 / levels[j])
  }
  peak <- max(logs)
  if (is.infinite(peak)) Inf else exp((peak + log(mean(exp(logs - peak)))) / ncol(x))
}

score <- function(design, kinds) {
  x <- do.call(cbind, unname(Map(unit_scale, design, kinds$lower, kinds$upper, kinds$logged)))
  found <- list(definition = from_definition(x, kinds$levels, kinds$nominal))
  if (!requireNamespace("MaxPro", quietly = TRUE)) return(found)
  # MaxProMeasure takes a column with a tie to be discrete, and counts the levels that it sees.
  seen <- apply(x, 2, function(column) length(unique(column)))
  alike <- ifelse(is.na(kinds$levels), seen == nrow(x), seen == kinds$levels & seen < nrow(x))
  c(found, list(
    measure = MaxPro::MaxProMeasure(x, p_nom = sum(kinds$nominal)),
    misread = as.list(names(design)[!alike]),
    version = utils::packageDescription("MaxPro", fields = "Version")
  ))
}
