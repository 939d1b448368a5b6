# Matrices are on the unit scale, with continuous columns first, then discrete numeric and then
# nominal ones. `levels` counts the values that each column can take, and is NA if continuous.
# For MaxProQQ, `candidates` is the starting design.

search <- function(method, runs, levels, nominal, existing, candidates, seed) {
  set.seed(seed)
  continuous <- sum(is.na(levels))
  found <- switch(method,
    MaxProLHD = MaxPro::MaxProLHD(runs, continuous),
    MaxPro = MaxPro::MaxPro(MaxPro::MaxProLHD(runs, continuous)$Design),
    MaxProQQ = {
      start <- candidates
      if (continuous > 1) start[, seq_len(continuous)] <- MaxPro::MaxProLHD(runs, continuous)$Design
      MaxPro::MaxProQQ(start, p_nom = sum(nominal))
    },
    MaxProAugment = {
      discrete <- !is.na(levels) & !nominal
      MaxPro::MaxProAugment(
        existing, candidates, runs,
        p_disnum = sum(discrete), l_disnum = levels[discrete],
        p_nom = sum(nominal), l_nom = levels[nominal]
      )
    }
  )
  list(design = unname(found$Design), criterion = found$measure)
}
