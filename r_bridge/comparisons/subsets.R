# leaps knows columns only. Under heredity or grouped columns it lists every subset, and those that
# break the rules are struck out. `term` numbers each column's term; needs[i, j] says that term j
# is a parent of term i.
best_models <- function(x, y, weights, intercept, term, kept, needs, strong, largest) {
  colnames(x) <- seq_len(ncol(x))
  constrained <- any(needs) || anyDuplicated(term) > 0 || length(kept) > 0
  found <- summary(leaps::regsubsets(
    x, y, weights = weights, intercept = intercept, nvmax = largest, really.big = TRUE,
    nbest = if (constrained) choose(ncol(x), ncol(x) %/% 2) else 1
  ))
  models <- found$which[, colnames(x), drop = FALSE]
  allowed <- apply(models, 1, function(model) {
    inside <- seq_len(nrow(needs)) %in% term[model]
    met <- as.vector(needs %*% inside)
    enough <- if (strong) met == rowSums(needs) else met > 0 | rowSums(needs) == 0
    all(model == inside[term]) && all(inside[kept]) && all(enough[inside])
  })
  size <- rowSums(models)
  ranked <- intersect(order(size, found$rss), which(allowed))
  best <- ranked[!duplicated(size[ranked])]
  list(models = data.frame(
    size = unname(size[best]) + intercept, rss = found$rss[best],
    columns = unname(apply(models[best, , drop = FALSE] + 0, 1, paste, collapse = ""))
  ))
}
