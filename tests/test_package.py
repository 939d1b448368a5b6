import subprocess
import sys

import doaiq_stats as dq

WITHOUT_EXTRAS = """
import sys
import doaiq_stats as dq
assert not {"numpy", "pandas"} & set(sys.modules), "importing the package must stay instant"
for name in dq.__all__:
    getattr(dq, name)
space = dq.Space(dq.Continuous("x", 0, 1))
design = dq.maxpro_design(space, 12, random_state=0)
print(dq.AdditiveGP(space).fit(design, design.x**2).predict([[0.5]]).round(3))
assert not {"torch", "rpy2", "distributed"} & set(sys.modules)
sys.modules["torch"] = None  # as if it were not installed
try:
    import doaiq_stats.responses
except ImportError as error:
    print(error)
"""


def test_the_statistics_need_neither_torch_nor_r():
    printed = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert printed.stdout.startswith("[0.25]"), printed.stderr
    assert 'pip install ".[torch]"' in printed.stdout


def test_every_public_name_has_a_docstring():
    assert [name for name in dq.__all__ if not getattr(dq, name).__doc__] == []
