# %% [markdown]
# # Does a model trained on easy digits cope with the difficult ones?
#
# Data gathered in a laboratory tend to be clear-cut, while data in the field include the cases
# between classes. Following Melde et al., we find such cases with a vote, train without them, and
# look at where they land in the network's latent space. The images are the 7,000 training and
# 1,000 test digits that ship with the package (MNIST, by LeCun, Cortes and Burges; CC BY-SA 3.0).

# %%
import r_bridge
from doaiq_stats import risk
from doaiq_stats.workflows.risk_study import risk_grid

# %% [markdown]
# ## Which images are difficult?
#
# One call runs the whole grid, and keeps it in a folder with its report. Seven small CNNs vote,
# and an image is difficult if any of them gets it wrong. Training images are judged only by
# networks that have not seen them. VGG8 is then trained with each loss, on the easy and on all
# training images.

# %%
grid = risk_grid("doaiq-model-risk", "mnist", epochs=4, folds=2, vote_epochs=2, random_state=1)
print(grid.test_split)
grid.test_split.plot()

# %% [markdown]
# Networks trained on easy images fit those well, and fail on many of the difficult ones.

# %%
print(grid.table1().round(3).to_string(index=False))
grid.plot_confusions()

# %% [markdown]
# ## Where do the difficult images land?
#
# Each class takes one direction in the three latent dimensions. The crosses fall between them.

# %%
grid.plot_latent_spaces()

# %% [markdown]
# A silhouette near 1 means that an image lies deep in its class. The wider their histogram, the
# higher its entropy. Entropy also grows with the number of images, so we compare at equal size.

# %%
by_test_set = risk.compare_risk(
    {test: grid.case("softmax", "original", test) for test in ("easy", "original", "difficult")},
    random_state=1,
)
print(by_test_set)
by_test_set.plot()

# %% [markdown]
# The distances between pairs of difficult images tell the same story without any silhouette.

# %%
embedding, labels, _ = grid.case("softmax", "easy", "difficult")
distances = risk.mutual_distances(embedding, labels)
print(distances)
distances.plot()

# %% [markdown]
# ## Which model has the lower risk on difficult images?

# %%
by_model = grid.compare("difficult")
print(by_model)

# %% [markdown]
# ## Could one model have replaced the vote?

# %%
shortcut = grid.shortcut()
print(shortcut)

# %% [markdown]
# ## The answer

# %%
entropies = by_test_set.tidy().set_index("case").entropy
gap = by_model.differences().iloc[0]
print(
    f"The entropy is {entropies['easy']:.2f} nats on easy test images and "
    f"{entropies['difficult']:.2f} on as many difficult ones.\n"
    f"With softmax, training on the difficult images too changes the accuracy on difficult test "
    f"images by {gap.accuracy:+.0%} ({gap.accuracy_lower:+.0%} to {gap.accuracy_upper:+.0%}), and "
    f"their entropy by {gap.entropy:+.2f} ({gap.entropy_lower:+.2f} to {gap.entropy_upper:+.2f}).\n"
    f"The lower risk: {gap.lower_risk or 'not clear from so few images'}.\n"
    f"One model's silhouettes agree with the vote at a kappa of {shortcut.kappa:.2f}.\n"
    "Each network was trained once, so the intervals leave out the chance in training."
)

# %% [markdown]
# ## Agreement with R

# %%
if r_bridge.available("cluster"):
    print(r_bridge.compare_silhouette(*grid.case()[:2]))
else:
    print("R with cluster was not found; `doaiq check-r` says how to get it.")
