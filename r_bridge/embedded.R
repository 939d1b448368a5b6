# R's side of the bridge. A packet is list(kind, values, attribute names, attribute packets),
# with raw vectors for leaves; vectors.py reads and writes the same.

read_text <- function(bytes) {
  text <- readBin(bytes, "character", sum(bytes == as.raw(0)))
  Encoding(text) <- "UTF-8"
  text
}

write_text <- function(text) writeBin(enc2utf8(as.character(text)), raw(), useBytes = TRUE)

unpack <- function(packet) {
  kind <- rawToChar(packet[[1]])
  values <- packet[[2]]
  if (kind == "object") return(unserialize(values))
  x <- switch(kind,
    "NULL" = NULL,
    raw = values,
    list = lapply(values, unpack),
    character = replace(read_text(values[[1]]), as.logical(values[[2]]), NA),
    readBin(values, kind, length(values) / c(logical = 4, integer = 4, double = 8, complex = 16)[kind])
  )
  if (length(packet[[4]])) {
    attributes(x) <- `names<-`(lapply(packet[[4]], unpack), read_text(packet[[3]]))
  }
  x
}

# Whether Python has a type that holds all of x.
is_plain <- function(x) {
  if (is.data.frame(x)) return(all(vapply(x, is_column, NA)))
  known <- !is.object(x) || inherits(x, c("factor", "Date", "POSIXct", "difftime", "table", "AsIs"))
  is.null(x) || (known && (is.atomic(x) || typeof(x) == "list"))
}

is_column <- function(x) is.atomic(x) && length(dim(x)) < 2 && is_plain(x)

KEPT <- c("names", "dim", "dimnames", "class", "levels", "tzone", "units", "row.names", "pandas")

pack <- function(x) {
  if (is_plain(x)) {
    kind <- typeof(x)
    extras <- attributes(x)[intersect(names(attributes(x)), KEPT)]
    if (is.data.frame(x)) extras$row.names <- .row_names_info(x, 0L)
    attributes(x) <- NULL
    values <- switch(kind,
      "NULL" = raw(),
      list = lapply(x, pack),
      character = list(write_text(x), as.raw(is.na(x))),
      writeBin(x, raw())
    )
  } else {
    kind <- "object"
    values <- serialize(x, NULL)
    extras <- list(r_class = class(x))
  }
  list(charToRaw(kind), values, write_text(names(extras)), lapply(unname(extras), pack))
}

version_of <- function(package) utils::packageDescription(package, fields = "Version")

# Run `code` among the `variables`. With an `entry`, the code defines functions, and that one is
# called with the variables as its arguments.
answer <- function(code, entry, variables, packages, folder) {
  setwd(folder)
  lapply(packages, loadNamespace)
  scope <- list2env(if (is.null(entry)) variables else list(), parent = globalenv())
  started <- Sys.time()
  value <- eval(parse(text = code, keep.source = FALSE, encoding = "UTF-8"), scope)
  if (!is.null(entry)) {
    # Arguments go by symbol, so that a model's stored call does not hold a copy of the data.
    symbols <- sapply(names(variables), as.name, simplify = FALSE)
    value <- do.call(entry, symbols, envir = list2env(variables, parent = scope))
  }
  seconds <- as.double(Sys.time() - started, units = "secs")
  versions <- c(list(R = as.character(getRversion())), sapply(packages, version_of, simplify = FALSE))
  list(value = value, seconds = seconds, versions = versions)
}

failure <- function(condition) list(error = conditionMessage(condition))

serve <- function(request) {
  warnings <- messages <- list()
  printed <- rawConnection(raw(), "w")
  sink(printed)
  on.exit({
    while (sink.number()) sink()
    close(printed)
  })
  reply <- tryCatch(
    withCallingHandlers(
      do.call(answer, unpack(request), quote = TRUE),
      warning = function(condition) {
        warnings[[length(warnings) + 1]] <<- conditionMessage(condition)
        tryInvokeRestart("muffleWarning")
      },
      message = function(condition) {
        messages[[length(messages) + 1]] <<- trimws(conditionMessage(condition))
        tryInvokeRestart("muffleMessage")
      }
    ),
    packageNotFoundError = function(condition) list(missing = condition$package),
    error = failure
  )
  output <- rawToChar(rawConnectionValue(printed))
  said <- list(warnings = unique(warnings), messages = unique(messages), output = output)
  tryCatch(pack(c(reply, said)), error = function(condition) pack(c(failure(condition), said)))
}
