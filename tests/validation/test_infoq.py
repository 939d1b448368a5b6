import numpy as np
import pytest

from doaiq_stats import InputError
from doaiq_stats.validation import InfoQ

STUDY = {"goal": "<b>Screen</b>", "data": "Sensors", "analysis": "Trees", "utility": "Escapes"}


def test_the_score_is_a_geometric_mean_of_desirabilities():
    ratings = dict(zip(InfoQ.dimensions, [5, 5, 5, 5, 3, 3, 3, 3], strict=True))
    assert InfoQ(**STUDY, ratings=ratings).score == pytest.approx(np.sqrt(0.5))
    assert InfoQ(**STUDY, ratings=ratings | {"communication": 1}).score == 0


def test_a_partial_record_shows_its_reasons_and_no_score():
    record = InfoQ(**STUDY, ratings={"Data_structure": (4, "<i>Nested</i>")})
    assert np.isnan(record.score)
    assert record.tidy().loc[1].tolist() == ["data structure", 4, "<i>Nested</i>"]
    assert "1 of 8 dimensions" in record.summary()
    assert "&lt;b&gt;Screen" in record._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratings": {"speed": 3}}, "got 'speed'"),
        ({"ratings": {"communication": 6}}, "rating of communication"),
        ({"goal": ""}, "Describe the goal"),
    ],
)
def test_bad_records_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        InfoQ(**STUDY | change)
