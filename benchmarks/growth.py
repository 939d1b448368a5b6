"""Weibull fits, best subsets and the formulation study, beside their peers. All data is simulated.

    python benchmarks/growth.py [weibull] [weibull_r] [sizes] [subsets] [sensitivity] [formulation]

`weibull_r` and `subsets` need R, with minpack.lm and leaps.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import cold_start, measure, show
from scipy.optimize import curve_fit

from doaiq_stats import Continuous, Mixture, Space, growth
from doaiq_stats.datasets import simulate_dissolution

TIMES = np.tile([60.0, 120, 240, 360], 6)
SPACE = Space(
    Mixture(["polymer_a", "polymer_b"], lower=[0.725, 0.175]),
    Continuous("total_polymer", 0.12, 0.16),
    Continuous("force", 1500, 2500),
)
Model = partial(growth.ProfileModel, time="minutes", value="dissolved", batch="batch", space=SPACE)


def curve(t, asymptote, scale, shape):
    return asymptote * (1 - np.exp(-((t / scale) ** shape)))


def hard_curves(count, seed=7):
    """Many have not levelled off by the last time, and many have by the first."""
    rng = np.random.default_rng(seed)
    a, log_b, c = rng.uniform([85, np.log(25), 0.5], [100, np.log(600), 2.5], (count, 3)).T
    y = rng.normal(curve(TIMES, a[:, None], np.exp(log_b)[:, None], c[:, None]), 3)
    group = np.arange(count).repeat(len(TIMES))
    return pd.DataFrame({"curve": group, "t": np.tile(TIMES, count), "y": y.ravel()})


def ours(data):
    return growth.fit_weibull(data, time="t", value="y", by="curve").params


def scipy_loop(data):
    """Residual sums; infinite where the fit raises or has a parameter that is not positive."""
    sums = []
    with warnings.catch_warnings(action="ignore"):
        for y in data["y"].to_numpy().reshape(-1, len(TIMES)):
            try:
                found = curve_fit(curve, TIMES, y, [y.max(), 150, 1])[0]
            except RuntimeError:
                found = np.zeros(3)
            sums.append(((y - curve(TIMES, *found)) ** 2).sum() if (found > 0).all() else np.inf)
    return np.array(sums)


def against(name, seconds, sums, mine):
    return {
        "software": name,
        "s": seconds,
        "ratio": seconds / mine.seconds,
        "failed": np.isinf(sums).sum(),
        "our RSS above it, at most": np.max(mine.value["rss"] - sums),
        "its RSS 1e-4 above ours": np.sum(np.isfinite(sums) & (sums > mine.value["rss"] + 1e-4)),
    }


def weibull():
    data = hard_curves(10_000)
    ours(data[:24])
    mine, peer = measure(partial(ours, data)), measure(partial(scipy_loop, data), repeats=1)
    rows = [
        against("ours", mine.seconds, mine.value["rss"], mine) | {"MB": mine.peak_mb},
        against("curve_fit", peer.seconds, peer.value, mine) | {"MB": peer.peak_mb},
    ]
    show(f"10,000 hard curves, {mine.value['identified'].sum():,} identified", rows)


R_LOOP = """
fit <- if (marquardt) minpack.lm::nlsLM else nls
seconds <- system.time(sums <- apply(readings, 1, function(y) tryCatch({
  found <- suppressWarnings(
    fit(y ~ a * (1 - exp(-(t / b)^c)), list(y = y, t = t), list(a = max(y), b = 150, c = 1)))
  if (all(coef(found) > 0)) deviance(found) else Inf
}, error = function(e) Inf)))[["elapsed"]]
list(seconds = seconds, sums = sums)
"""


def weibull_r():
    import r_bridge

    data = hard_curves(10_000)
    mine, rows = measure(partial(ours, data)), []
    readings = data["y"].to_numpy().reshape(-1, len(TIMES))
    for name in ("nlsLM", "nls"):
        r = r_bridge.evaluate(R_LOOP, readings=readings, t=TIMES, marquardt=name == "nlsLM").value
        rows.append(against(name, r["seconds"], r["sums"], mine))
    show("10,000 hard curves in R", rows)


def sizes():
    rows = []
    for count in (1, 100, 100_000):
        timing = measure(partial(ours, hard_curves(count)), repeats=3 if count > 100 else 51)
        rows.append({"curves": count, "s": timing.seconds, "MB": timing.peak_mb})
    show("fit_weibull by size", rows)
    table = "import pandas as pd; d = pd.DataFrame({'t': [1, 2, 4, 6], 'y': [30, 55, 80, 90]}); "
    calls = {
        "ours": "from doaiq_stats.growth import fit_weibull as f; f(d, time='t', value='y').params",
        "curve_fit": "import numpy as np; from scipy.optimize import curve_fit; "
        "curve_fit(lambda t, a, b, c: a * (1 - np.exp(-(t / b) ** c)), d.t, d.y, [90, 2, 1])",
    }
    show("Cold start", [{"software": k, "s": cold_start(table + v)} for k, v in calls.items()])


R_LEAPS = """
run <- function() summary(leaps::regsubsets(y ~ ., data, nvmax = ncol(data), really.big = TRUE))
rss <- run()$rss
list(rss = rss, seconds = system.time(for (i in 1:repeats) run())[["elapsed"]] / repeats)
"""


def subsets():
    import r_bridge

    rng, rows = np.random.default_rng(3), []
    for terms, repeats in ((10, 50), (20, 20), (30, 3), (36, 1)):
        X = rng.normal(size=(100, terms)) + 0.7 * rng.normal(size=(100, 1))
        data = pd.DataFrame(X).add_prefix("x")
        formula = "y ~ " + " + ".join(data)
        data["y"] = X[:, ::4].sum(axis=1) + rng.normal(0, 2, 100)
        search = partial(growth.best_subsets, data, formula)
        search()
        mine = measure(search, repeats=repeats)
        r = r_bridge.evaluate(R_LEAPS, data=data, repeats=repeats).value
        same = np.allclose(mine.value.tidy()["rss"][1:], r["rss"], rtol=1e-9)
        figures = {"ours s": mine.seconds, "MB": mine.peak_mb, "leaps s": r["seconds"]}
        rows.append({"terms": terms, **figures, "ratio": r["seconds"] / mine.seconds, "same": same})
    show("The best model of every size, 100 rows", rows)


def sensitivity():
    data = simulate_dissolution(random_state=1).data
    for method in ("joint", "paper"):
        study = partial(growth.sensitivity_study, Model(method=method), data, random_state=1)
        timing = measure(study, repeats=1)
        title = f"2,000 repartitions, {method}: {timing.seconds:.1f} s, {timing.peak_mb:.0f} MB"
        show(title, timing.value.summary_table().to_dict("records"))


def hard_studies(noise, misfit):
    """Studies in which the centre fails f2 and under 20% of the space passes."""
    anywhere = SPACE.sample(2000, random_state=0)
    centre = pd.DataFrame({"polymer_a": [0.775], "total_polymer": 0.14, "force": 2000})
    for seed in range(1000, 10**6):
        study = simulate_dissolution(noise=noise, misfit=misfit, random_state=seed)
        if study.true_f2(centre)[0] < 50 and (study.true_f2(anywhere) >= 50).mean() < 0.2:
            yield seed, study


def formulation(studies=40, cases=((1, 0), (1, 1), (3, 1))):
    new, records = SPACE.sample(50, random_state=1), []
    for case in cases:
        for _, (seed, study) in zip(range(studies), hard_studies(*case), strict=False):
            model = Model(random_state=seed).fit(study.data)
            band, truth = model.profiles(new), study.true_profiles(new).ravel()
            covered = ((band["lower"] <= truth) & (truth <= band["upper"])).mean()
            for objective in ("f2", "max_relative"):
                best = growth.match_profile(
                    model, study.reference, objective=objective, random_state=seed
                )
                f2 = study.true_f2(pd.DataFrame([best.settings]))[0]
                records.append((*case, objective, f2 >= 50, f2, f2, best.pass_probability, covered))
    names = ["true f2 >= 50", "mean f2", "least f2", "stated pass probability", "band coverage"]
    table = pd.DataFrame(records, columns=["noise", "misfit", "objective", *names])
    summaries = dict.fromkeys(names, "mean") | {"least f2": "min"}
    table = table.groupby(["noise", "misfit", "objective"]).agg(summaries).reset_index()
    show(f"The recommended formulation in {studies} hard studies", table.to_dict("records"))


if __name__ == "__main__":
    sections = [weibull, weibull_r, sizes, subsets, sensitivity, formulation]
    for name in sys.argv[1:] or [section.__name__ for section in sections]:
        {section.__name__: section for section in sections}[name]()
