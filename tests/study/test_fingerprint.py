import pytest

from doaiq_stats.study.fingerprint import changed_parts, fingerprint

HEAD = """
import datetime, fractions, logging, math, re
import numpy as np
import doaiq_stats as dq
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor as Tree
X = np.arange(12.0).reshape(6, 2)
"""
USES = "\ndef response(settings, seed): return THING"
CLASS = "class R:\n    def __call__(self, settings, seed): return self.k\n    %s\nresponse = R()"


def digests(source):
    exec(HEAD + source, scope := {"__name__": "__main__"})
    return fingerprint(scope["response"])


@pytest.mark.parametrize(
    "source",
    [
        CLASS % "def __init__(self, k=0): self._k = k" + "\nresponse = R(@@)",
        CLASS % "__slots__ = ['k']" + "\nresponse.k = @@",
        CLASS % "_K = @@",
        CLASS % "k = property(lambda self: @@)",
        CLASS % "k = staticmethod(lambda: @@)",
        "THING = Ridge().fit(X, X[:, 0] * @@)" + USES,
        "THING = GridSearchCV(Tree(random_state=0), {}, cv=2).fit(X, X[:, 0] * @@)" + USES,
        "THING = [0, np.sin, np.cos][@@]" + USES,
        "THING = [0, math.sin, math.cos][@@]" + USES,
        "THING = fractions.Fraction(@@, 3), logging.getLogger('a'), re.compile('a')" + USES,
        "THING = datetime.date(2027, 1, @@)" + USES,
        "THING = X.reshape(@@, -1)" + USES,
    ],
)
def test_a_change_in_behaviour_is_seen(source):
    one, again, two = (digests(source.replace("@@", value)) for value in "112")
    assert one == again
    assert changed_parts(one, two)


@pytest.mark.parametrize(
    ("source", "then"),
    [
        ("M = Ridge()\ndef response(s, seed): return M.fit(X, X[:, 0]).score(X, X[:, 1])", ""),
        ("def response(s, seed): return X.mean()", "mean = 3"),
        ("n = 0\ndef response(s, seed):\n    global n\n    n += 1", ""),
        ("CACHE = {}\ndef response(s, seed): return CACHE.setdefault('a', 1)", ""),
        ("from numpy.random import rand\ndef response(s, seed): return rand()", ""),
        ("import itertools\nN = itertools.count()\ndef response(s, seed): return next(N)", ""),
        ("class R:\n    def __call__(self, s, seed): self.last = seed\nresponse = R()", ""),
        ("THING = dq.Space(dq.Mixture('x', 3))" + USES, "THING.sample(2)"),
    ],
)
def test_trying_a_response_out_does_not_change_it(source, then):
    assert digests(source) == digests(f"{source}\nresponse({{}}, 0)\n{then}")


def test_a_networks_weights_count():
    pytest.importorskip("torch")
    source = "import torch\ntorch.manual_seed(%d)\nTHING = torch.nn.Linear(2, 2)" + USES
    assert digests(source % 1) == digests(source % 1) != digests(source % 2)


def test_a_module_that_is_imported_inside_the_response_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    seen = []
    for text in ("K = 1", "K = 1  # a comment", "K = 20"):
        (tmp_path / "my_training.py").write_text(text)
        seen.append(digests("def response(settings, seed): from my_training import K"))
    assert [changed_parts(seen[0], other) for other in seen[1:]] == [[], ["my_training"]]
