import pickle
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread

from doaiq_stats._core.plotting import panels, png


def crowded():
    """Long labels squeeze the panels, so that the layout changes their ticks."""
    with panels(2, 2, size=(2.6, 1.8), sharex="col") as (figure, axes):
        axes[0, 0].barh(["a level with a very long name", "b"], [1e7, 3.3e7])
        axes[1, 0].set_aspect(1e7, adjustable="datalim")
        axes[0, 1].loglog([0.002, 30], [1, 900])
        figure.colorbar(axes[1, 1].scatter([0.1, 1], [5, 6], c=[0, 0.35]))
    return figure


@pytest.mark.parametrize("resized", [False, True])
def test_a_picture_is_what_matplotlib_draws_unaided(resized):
    ours, plain = crowded(), crowded()
    for figure in (ours, plain) if resized else ():
        png(figure, dpi=50)
        figure.set_size_inches(9, 5)
        figure.axes[1].set_ylim(3, 7)
    plain.savefig(expected := BytesIO(), format="png", dpi=80)
    assert np.array_equal(imread(BytesIO(png(ours, dpi=80))), imread(BytesIO(expected.getvalue())))


def test_drawing_leaves_a_figure_as_it_was():
    figure = crowded()
    before = figure.canvas, figure.dpi
    png(figure, dpi=50)
    assert (figure.canvas, figure.dpi) == before
    assert len(pickle.loads(pickle.dumps(figure)).axes) == 5
