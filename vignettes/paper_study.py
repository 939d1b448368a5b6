# %% [markdown]
# # Do the findings of the Do-AIQ paper hold?
#
# Lian et al. studied a detector of wrong labels. We ran the same kind of study with the published
# network, and test each finding of their section 3.4, with those of section 3.2 that it rests on.
#
# Ours is smaller: 600 runs, each of one epoch on 12,000 images. It counts outliers on sampled
# latents with a scaled MAD, and flags the true share of wrong labels, since the paper states no
# threshold. Our weight ratio is the classifier's weight over the ELBO's, the inverse of the paper's
# formula. So a finding that fails here may still hold in the paper's own study.

# %%
import numpy as np
import pandas as pd
import patsy
import statsmodels.formula.api as smf

import doaiq_stats as dq
import r_bridge
from doaiq_stats.datasets import load_medium_study
from doaiq_stats.design import paper_space

runs = load_medium_study()
space = paper_space(largest_share=runs.attrs["largest_share"])
print(runs.attrs["command"], runs.attrs["hardware"], sep="\n")

# %% [markdown]
# ## The surface
#
# As in the paper, we set a surrogate beside a linear regression. But we hold out whole settings,
# since a held-out run whose replicates stay in training flatters any model.

# %%
gp = dq.AdditiveGP(space, bounds=(0, 1)).fit(runs, "detection_accuracy")
gp.validate(new="hyperparameters")

# %%
gp.main_effects(["weight_ratio", "alpha", "mislabel_rate", "dataset"]).plot()

# %% [markdown]
# ## How we judge
#
# A cell is the three replicates of one setting on one data set. Both data sets share each setting,
# so standard errors are clustered by setting. Imbalance is the paper's measure, the variance of the
# class shares.
#
# Each finding becomes a range for one estimate. It is reproduced if the 95% interval lies inside
# that range, not reproduced if it lies outside, and otherwise inconclusive. "No difference" is
# within 0.02 of accuracy.

# %%
cells = runs.groupby("setting").agg(
    **{name: (name, "first") for name in space.columns},
    detection=("detection_accuracy", "mean"),
    spread=("detection_accuracy", "std"),
    auroc=("auroc", "mean"),
    prediction=("prediction_accuracy", "mean"),
)
cells["imbalance"] = cells.filter(like="share").var(axis=1)
cells["log_ratio"] = np.log10(cells.weight_ratio)
cells["high"] = (cells.weight_ratio > 1).astype(int)
cells["mnist"] = (cells.dataset == "mnist").astype(int)
cells["pair"] = cells.groupby("weight_ratio").ngroup()

NEGATIVE, POSITIVE, NONE = (-np.inf, 0), (0, np.inf), (-0.02, 0.02)
QUALITY = "mislabel_rate + imbalance"
ALL = f"cr(log_ratio, df=4, constraints='center') + alpha + {QUALITY} + mnist"
verdicts = {}


def effect(formula, term, span=1, data=cells):
    """The change over a span of one term, and its 95% interval."""
    fit = smf.ols(formula, data).fit(cov_type="cluster", cov_kwds={"groups": data.pair})
    return span * np.array([fit.params[term], *fit.conf_int().loc[term]])


def judge(finding, claim, measure, interval):
    (least, most), (estimate, lower, upper) = claim, interval
    inside, outside = least < lower and upper < most, upper < least or most < lower
    verdicts[finding] = "reproduced" if inside else "not reproduced" if outside else "inconclusive"
    print(f"{finding}: {verdicts[finding]}.")
    print(f"  {measure}: {estimate:.4f} ({lower:.4f} to {upper:.4f})")


# %% [markdown]
# ## The hyperparameters
#
# In the paper, accuracy jumps as the weight ratio passes 1, to about 0.93 on MNIST and 0.91 on
# Fashion-MNIST. It sees no clear pattern in `alpha`.

# %%
jump = effect(f"detection ~ high + alpha + {QUALITY} + mnist", "high")
judge("Weight ratios above 1 detect better", POSITIVE, "Above 1, less below", jump)

level = effect("detection ~ 1", "Intercept", data=cells.query("high == 1"))
judge("They reach about 0.92", (0.90, 0.94), "Their mean accuracy", level)

change = effect(f"detection ~ {ALL}", "alpha", 2)
judge("Alpha hardly matters", NONE, "From 1 to 3", change)

# %% [markdown]
# ## Data quality
#
# The paper finds that wrong labels and imbalance both lower detection accuracy. The first is partly
# arithmetic: random flags at the true rate $p$ score $1 - 2p(1 - p)$, which falls by 0.32 from 10%
# to 50%. So we judge it by the AUROC, which is a half for random scores at any rate.

# %%
fall = effect(f"detection ~ {ALL}", "mislabel_rate", 0.4)[0]
print(f"From 10% to 50% of wrong labels, accuracy changes by {fall:.3f}.")
change = effect(f"auroc ~ {ALL}", "mislabel_rate", 0.4)
judge("More wrong labels lower detection", NEGATIVE, "AUROC, from 10% to 50%", change)

for response in ("detection", "prediction"):
    change = effect(f"{response} ~ {ALL}", "imbalance", np.ptp(cells.imbalance))
    judge(f"Imbalance lowers {response}", NEGATIVE, "From the most even to the least", change)

# %% [markdown]
# ## The data set
#
# The paper finds that detection is robust to the data set, which does not interact with the
# hyperparameters, whereas prediction depends on it. Opposite gaps could cancel, so we look at each
# side of a weight ratio of 1.

# %%
gp.interaction("weight_ratio", "dataset").plot()

# %%
for side, part in cells.groupby(np.where(cells.high, "above", "below")):
    gap = effect("detection ~ mnist", "mnist", data=part)
    judge(f"Detection is robust to the data set {side} 1", NONE, "MNIST less Fashion", gap)

crossed = "detection ~ mnist * (high + alpha)"
gap = effect(crossed, "mnist:high")
judge("Weight ratio and data set do not interact", NONE, "That gap above 1, less below", gap)
gap = effect(crossed, "mnist:alpha", 2)
judge("Alpha and data set do not interact", NONE, "That gap at 3, less at 1", gap)

gap = effect("I(prediction - detection) ~ mnist", "mnist")
judge("The data set matters more to prediction", POSITIVE, "Its gap, less detection's", gap)

# %% [markdown]
# It also finds the best hyperparameters alike on both. We take each data set's best choice to the
# other, and ask how much accuracy is lost. The interval comes from resampling whole settings.

# %%
SURFACE = "cr(log_ratio, df=4) * alpha + I(alpha ** 2)"
terms = patsy.dmatrix(SURFACE, cells)
choices = dq.cross_array({"log_ratio": np.linspace(-2.7, 2.7, 19)}, {"alpha": np.linspace(1, 3, 9)})
at_choices = np.asarray(patsy.dmatrix(terms.design_info, choices))
columns = np.column_stack([terms, cells.mislabel_rate, cells.imbalance])


def loss_from_a_swap(sample):
    surfaces = []
    for _, part in sample.groupby("mnist"):
        weights = np.linalg.lstsq(columns[part.row], part.detection)[0]
        surfaces.append(at_choices @ weights[:-2])
    return max(own.max() - own[other.argmax()] for own, other in [surfaces, surfaces[::-1]])


table = cells[["pair", "mnist", "detection"]].assign(row=range(len(cells)))
loss = dq.bootstrap(
    table, loss_from_a_swap, unit="pair", draws=500, interval="percentile", random_state=1
).tidy()
interval = loss.loc[0, ["estimate", "lower", "upper"]]
judge("The best hyperparameters agree", NONE, "Loss from a swap", interval)

# %% [markdown]
# ## Stability
#
# The paper finds that poor detection varies little between replicates, and that above an accuracy
# of 0.7 better detection is steadier. We compare the cells' standard deviations (SDs) at equal
# mislabel rates. Poor detection is an AUROC under 0.6, and middling detection one up to 0.9.

# %%
weaker = cells.query("auroc < 0.9").assign(poor=lambda part: (part.auroc < 0.6).astype(int))
change = effect("spread ~ poor + mislabel_rate", "poor", data=weaker)
judge("Poor detection is steady", NEGATIVE, "SD, poor less middling", change)

stronger = cells.query("detection > 0.7")
change = effect("spread ~ detection + mislabel_rate", "detection", 0.1, data=stronger)
judge("Above 0.7, better is steadier", NEGATIVE, "SD, for 0.1 more accuracy", change)

# %% [markdown]
# ## The answer

# %%
pd.Series(verdicts, name="verdict").rename_axis("finding").reset_index()

# %% [markdown]
# One caution goes beyond the paper. Flagging nothing already scores one minus the mislabel rate.

# %%
for side, part in cells.groupby(np.where(cells.high, "above", "below")):
    worse = (part.detection < 1 - part.mislabel_rate).mean()
    print(f"At weight ratios {side} 1, {worse:.0%} of cells do worse than flagging nothing.")

# %% [markdown]
# ## Agreement with R
#
# The linear benchmark is fitted again by R's `lm`.

# %%
if r_bridge.available():
    print(r_bridge.compare(dq.LinearBenchmark(space).fit(runs, "detection_accuracy")))
else:
    print("R was not found; `doaiq check-r` says how to get it.")
