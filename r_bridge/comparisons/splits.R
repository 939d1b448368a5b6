as_rset <- function(data, analysis, assessment, ids) {
  split <- function(...) rsample::make_splits(list(...), data)
  rsample::manual_rset(Map(split, analysis = analysis, assessment = assessment), ids)
}

# `held` and `strata` give column positions; the first column holds row numbers.
count_splits <- function(data, analysis, assessment, ids, held, strata, time) {
  keys <- function(rows, columns) vctrs::vec_unique(rows[columns])
  counts <- lapply(as_rset(data, analysis, assessment, ids)$splits, function(split) {
    train <- rsample::analysis(split)
    holdout <- rsample::assessment(split)
    shared <- function(columns) sum(vctrs::vec_in(keys(holdout, columns), keys(train, columns)))
    units <- function(rows) sum(vapply(held, function(columns) nrow(keys(rows, columns)), 0))
    early <- if (length(time)) sum(xtfrm(holdout[[time]]) <= max(xtfrm(train[[time]]))) else 0
    data.frame(
      "training rows" = nrow(train),
      "holdout rows" = nrow(holdout),
      "sum of holdout row numbers" = sum(as.double(holdout[[1]])),
      "training units" = units(train),
      "holdout units" = units(holdout),
      "holdout strata" = if (length(strata)) nrow(keys(holdout, strata)) else 1,
      "units on both sides" = sum(vapply(held, shared, 0)),
      "holdout rows that are not later" = early,
      check.names = FALSE
    )
  })
  do.call(rbind, counts)
}
