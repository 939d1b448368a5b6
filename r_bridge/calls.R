installed_versions <- function(packages) {
  installed <- Filter(function(name) nzchar(system.file(package = name)), as.character(packages))
  sapply(installed, utils::packageDescription, fields = "Version", simplify = FALSE)
}

load_dataset <- function(name, package) {
  loadNamespace(package)
  # One file may hold several sets, and is then listed as "name (file)".
  items <- utils::data(package = package)$results[, "Item"]
  names <- sub(" .*", "", items)
  if (!name %in% names) {
    stop(package, " has no data set '", name, "'. It has: ", toString(names, width = 300))
  }
  file <- sub(".*\\((.*)\\)", "\\1", items[match(name, names)])
  found <- new.env()
  utils::data(list = file, package = package, envir = found)
  table <- as.data.frame(found[[name]])
  if (is.atomic(found[[name]]) && is.null(dim(found[[name]]))) names(table) <- name
  # Time series become plain numbers, and a matrix column becomes several.
  plain <- function(x) if (inherits(x, c("factor", "Date", "POSIXct", "difftime"))) x else unclass(x)
  flat <- data.frame(lapply(table, function(x) `attr<-`(plain(x), "tsp", NULL)), check.names = FALSE)
  numbered <- identical(rownames(table), as.character(seq_len(nrow(table))))
  `rownames<-`(flat, if (!numbered) attr(table, "row.names"))
}

# The file appears whole or not at all.
write_rds <- function(value, path) {
  draft <- tempfile(".rds", dirname(path))
  on.exit(unlink(draft))
  saveRDS(value, draft)
  if (!file.rename(draft, path)) stop("cannot write ", path)
}
