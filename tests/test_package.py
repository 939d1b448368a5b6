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
from doaiq_stats.datasets import load_images
from doaiq_stats.responses import LabelAuditor, flip_labels
images, labels = load_images("mnist").test
noisy = flip_labels(labels, 0.2, random_state=1)
print(round(LabelAuditor(random_state=1).fit(images, noisy).noise_rate_, 1))
assert not {"torch", "rpy2", "distributed"} & set(sys.modules)
sys.modules["torch"] = None  # as if it were not installed
try:
    from doaiq_stats.responses import MislabelDetector
except ImportError as error:
    print(error)
"""


def test_the_statistics_and_the_auditor_need_neither_torch_nor_r():
    printed = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert printed.stdout.startswith("[0.25]\n0.2\n"), printed.stderr
    assert 'pip install ".[torch]"' in printed.stdout


def test_every_public_name_has_a_docstring():
    assert [name for name in dq.__all__ if not getattr(dq, name).__doc__] == []
