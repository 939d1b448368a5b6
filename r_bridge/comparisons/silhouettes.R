# `classes` numbers each row's class from 1.
widths <- function(points, classes, metric) {
  if (metric == "cosine") {
    lengths <- sqrt(rowSums(points^2))
    # A zero vector stays zero, which puts it at distance 1 from every other.
    units <- points / ifelse(lengths > 0, lengths, 1)
    distances <- stats::as.dist(pmax(1 - tcrossprod(units), 0))
  } else {
    distances <- stats::dist(points)
  }
  list(widths = unname(cluster::silhouette(as.integer(classes), distances)[, "sil_width"]))
}
