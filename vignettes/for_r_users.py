# %% [markdown]
# # Does an analysis here give the answer that R would?
#
# We take one small study from design to surrogate, and let R redo each step. The response is
# simulated. This vignette needs R; `doaiq check-r` says whether it was found.

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import doaiq_stats as dq
import r_bridge

if not r_bridge.available():
    print(r_bridge.check())
    raise SystemExit

comparisons = {}

# %% [markdown]
# ## The design
#
# R scores our design. Where the MaxPro package is installed, it also makes a design of its own,
# which we score here. Lower is better.

# %%
space = dq.Space(
    dq.Mixture("share", 3, lower=0.05),
    dq.Continuous("learning rate", 1e-4, 0.1, log=True),
    dq.Categorical("network", ["small", "large"]),
)
design = dq.maxpro_design(space, 40, random_state=1)
comparisons["our design"] = r_bridge.compare(design, space=space)
print(comparisons["our design"])

if r_bridge.available("MaxPro"):
    theirs = r_bridge.maxpro_design(space, 40, random_state=1)
    comparisons["R's design"] = r_bridge.compare(theirs)
    print(f"Ours: {dq.maxpro_criterion(design, space):.2f}. {theirs.notes()[0]}")

# %% [markdown]
# ## The models
#
# Each setting is run twice. R fits the regression itself. For the Gaussian processes it takes our
# hyperparameters and rebuilds the covariance of all 80 runs, which we never form.

# %%
runs = pd.concat([design] * 2).rename_axis("setting").reset_index()
rng = np.random.default_rng(1)
logit = (
    2
    - 0.4 * (np.log10(runs["learning rate"]) + 2.5) ** 2
    - 3 * (runs["share0"] - 1 / 3) ** 2
    + 0.5 * (runs["network"] == "large")
)
runs["accuracy"] = 1 / (1 + np.exp(-logit - rng.normal(0, 0.1, len(runs))))

new = space.sample(50, random_state=2)
models = {
    "quadratic": dq.LinearBenchmark(space, degree=2),
    "kriging": dq.AdditiveGP(space, model="product"),
    "default surrogate": dq.AdditiveGP(space, bounds=(0, 1)),
}
for name, model in models.items():
    comparisons[name] = r_bridge.compare(model.fit(runs, "accuracy"), new)
print(comparisons["kriging"])

# %% [markdown]
# ## Could the check fail?
#
# We move one coefficient by a hundredth of a percent.

# %%
tampered = dq.LinearBenchmark(space).fit(runs, "accuracy")
tampered.ols_.params[0] *= 1.0001
caught = r_bridge.compare(tampered)
print(caught.notes()[0])

# %% [markdown]
# ## Carrying on in R
#
# Tables go to R as .rds files, with their factor levels. Folds that keep both replicates of a
# setting together go as an rsample object, which tidymodels accepts.

# %%
with TemporaryDirectory() as folder:
    r_bridge.write_rds(runs, path := Path(folder) / "runs.rds")
    print(r_bridge.evaluate("str(readRDS(path), give.attr = FALSE)", path=path).output)

if r_bridge.available("rsample"):
    folds = dq.BefittingKFold(5, data=runs, unit="setting", random_state=1)
    comparisons["folds"] = r_bridge.compare(folds)
    print(r_bridge.evaluate("print(folds)", folds=r_bridge.to_rsample(folds)).output)

# %% [markdown]
# ## The answer

# %%
for name, comparison in comparisons.items():
    table = comparison.tidy()
    print(
        f"{name}, against {comparison.reference}: {table['agrees'].sum()} of {len(table)} "
        f"quantities agree; the largest difference is {table['difference'].abs().max():.1e}."
    )
print("R agrees throughout." if all(comparisons.values()) else "R DISAGREES somewhere.")
print(f"The tampered fit was {'missed' if caught.agrees else 'caught'}.")
