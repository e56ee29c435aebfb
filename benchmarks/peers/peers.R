# The benchmark's jobs in R. Usage: Rscript peers.R JOB FILE
# Each prints the numbers that cvboot's answer is checked against.

read <- function(path) data.table::fread(path, data.table = FALSE, nThread = 2)
predictors <- function(d) cbind(1, as.matrix(d[grep("^x", names(d))]))
on_two_cores <- function(items, work) simplify2array(parallel::mclapply(items, work, mc.cores = 2))
over_folds <- function(fold, score) on_two_cores(sort(unique(fold)), function(k) score(fold == k))

test_error <- function(x, y, test) {
  beta <- .lm.fit(x[!test, , drop = FALSE], y[!test])$coefficients
  mean((y[test] - x[test, , drop = FALSE] %*% beta)^2)
}

# One fit at the top degree gives every lower one, as the basis is nested.
degree_errors <- function(x, y, train, test) {
  fit <- .lm.fit(x[train, ], y[train])
  held_out <- x[test, ]
  sapply(2:ncol(x), function(p) {
    mean((y[test] - held_out[, 1:p] %*% backsolve(fit$qr, fit$effects, p))^2)
  })
}

read_auto <- function(path) na.omit(read.csv(path, na.strings = "?"))
press <- function(fit) mean((residuals(fit) / (1 - hatvalues(fit)))^2)

jobs <- list(
  auto_cv_glm = function(path) {
    d <- read_auto(path)
    sapply(1:10, function(p) {
      fit <- do.call(glm, list(bquote(mpg ~ poly(horsepower, .(p))), data = d))
      boot::cv.glm(d, fit)$delta[1]
    })
  },
  auto_hatvalues = function(path) {
    d <- read_auto(path)
    sapply(1:10, function(p) press(lm(mpg ~ poly(horsepower, p), d)))
  },
  degree_curve = function(path) {
    d <- read(path)
    x <- cbind(1, poly(d$x, 10))
    sapply(2:11, function(p) {
      leading <- x[, 1:p]
      mean(sapply(1:10, function(k) test_error(leading, d$y, d$fold == k)))
    })
  },
  degree_curve_one_qr = function(path) {
    d <- read(path)
    x <- cbind(1, poly(d$x, 10))
    rowMeans(over_folds(d$fold, function(test) degree_errors(x, d$y, !test, test)))
  },
  repeated_curve = function(path) {
    d <- read(path)
    x <- cbind(1, poly(d$x, 10))
    rowMeans(on_two_cores(1:10, function(r) {
      fold <- sample(rep_len(1:10, nrow(d)))
      sapply(2:11, function(p) {
        leading <- x[, 1:p]
        mean(sapply(1:10, function(k) test_error(leading, d$y, fold == k)))
      })
    }))
  },
  repeated_curve_one_qr = function(path) {
    d <- read(path)
    x <- cbind(1, poly(d$x, 10))
    rowMeans(on_two_cores(1:10, function(r) {
      fold <- sample(rep_len(1:10, nrow(d)))
      rowMeans(sapply(1:10, function(k) degree_errors(x, d$y, fold != k, fold == k)))
    }))
  },
  nested = function(path) {
    d <- read(path)
    x <- cbind(1, poly(d$x, 10))
    mean(on_two_cores(1:10, function(k) {
      inner <- sapply(setdiff(1:10, k), function(j) {
        degree_errors(x, d$y, d$fold != k & d$fold != j, d$fold == j)
      })
      degree_errors(x, d$y, d$fold != k, d$fold == k)[which.min(rowMeans(inner))]
    }))
  },
  groups = function(path) {
    d <- read(path)
    x <- predictors(d)
    mean(over_folds(d$g, function(test) test_error(x, d$y, test)))
  },
  forward_step = function(path) {
    d <- read(path)
    scope <- reformulate(grep("^x", names(d), value = TRUE))
    mean(over_folds(d$fold, function(test) {
      train <- d[!test, ]
      fit <- step(lm(y ~ 1, train), scope, direction = "forward", k = log(nrow(train)), trace = 0)
      mean((d$y[test] - predict(fit, d[test, ]))^2)
    }))
  },
  forward_leaps = function(path) {
    d <- read(path)
    x <- predictors(d)
    mean(over_folds(d$fold, function(test) {
      fit <- leaps::regsubsets(x[!test, -1], d$y[!test], nvmax = ncol(x) - 1, method = "forward")
      beta <- coef(fit, which(c(diff(summary(fit)$bic), 0) >= 0)[1])
      mean((d$y[test] - cbind(1, x[test, names(beta)[-1]]) %*% beta)^2)
    }))
  },
  lasso = function(path) tuned_error(path, alpha = 1),
  ridge = function(path) tuned_error(path, alpha = 0),
  fixed_effects = function(path) {
    d <- read(path)
    d$g <- match(d$g, unique(d$g))
    fixest::setFixest_nthreads(1)
    mean(over_folds(d$fold, function(test) {
      fit <- fixest::feols(y ~ x1 + x2 + x3 + x4 + x5 | g, d[!test, ], vcov = "iid")
      mean((d$y[test] - predict(fit, d[test, ]))^2)
    }))
  },
  logistic = function(path) {
    d <- read(path)
    x <- predictors(d)
    mean(over_folds(d$fold, function(test) {
      beta <- glm.fit(x[!test, ], d$y[!test], family = binomial())$coefficients
      -mean(plogis((2 * d$y[test] - 1) * x[test, ] %*% beta, log.p = TRUE))
    }))
  },
  logistic_loocv = function(path) {
    glm_loocv(path, binomial(), function(y, mu) dbinom(y, 1, mu, log = TRUE))
  },
  poisson_loocv = function(path) {
    glm_loocv(path, poisson(), function(y, mu) dpois(y, mu, log = TRUE))
  },
  loocv = function(path) press(lm(y ~ . - fold, read(path))),
  lfo = function(path) {
    ahead <- function(y, h) list(mean = predict(arima(y, c(1, 0, 0), method = "ML"), n.ahead = h)$pred)
    mean(forecast::tsCV(ts(read(path)$y), ahead, initial = 9)^2, na.rm = TRUE)
  },
  pairs = function(path) {
    d <- read(path)
    x <- predictors(d)
    fit <- function(rows, i) .lm.fit(x[i, ], d$y[i])$coefficients
    b <- boot::boot(seq_len(nrow(d)), fit, R = 10000, parallel = "multicore", ncpus = 2)
    ends <- apply(b$t, 2, quantile, c(0.025, 0.975))
    apply(b$t, 2, sd)
  },
  wild = function(path) cluster_errors(path, "wild-rademacher"),
  cluster = function(path) cluster_errors(path, "xy")
)

tuned_error <- function(path, alpha) {
  d <- read(path)
  x <- predictors(d)[, -1]
  loadNamespace("glmnet")
  mean(over_folds(d$fold, function(test) {
    fit <- glmnet::cv.glmnet(x[!test, ], d$y[!test], alpha = alpha)
    mean((d$y[test] - predict(fit, x[test, ], s = "lambda.min"))^2)
  }))
}

glm_loocv <- function(path, family, log_density) {
  d <- read(path)
  x <- predictors(d)
  start <- glm.fit(x, d$y, family = family)$coefficients
  linear <- on_two_cores(seq_len(nrow(d)), function(i) {
    sum(x[i, ] * glm.fit(x[-i, ], d$y[-i], start = start, family = family)$coefficients)
  })
  -mean(log_density(d$y, family$linkinv(linear)))
}

cluster_errors <- function(path, type) {
  d <- read(path)
  fit <- lm(y ~ . - g, d)
  sqrt(diag(sandwich::vcovBS(fit, cluster = d$g, R = 10000, type = type, cores = 2)))
}

args <- commandArgs(trailingOnly = TRUE)
set.seed(1)
cat(format(jobs[[args[1]]](args[2]), digits = 15), "\n")
