"""What each start of a study records, and what it checks against earlier starts."""

import json
import platform
import sys
from contextlib import suppress
from importlib import metadata

from doaiq_stats._core.errors import StudyError, listing
from doaiq_stats.study.fingerprint import changed_parts
from doaiq_stats.study.store import Store

_PACKAGES = ("doaiq-stats", "numpy", "scipy", "pandas", "scikit-learn", "torch")


def check_response(file: Store, identity: dict[str, str], *, allow_change: bool) -> bool:
    """Refuse to mix two responses' results. Return whether one that only failed has changed."""
    latest = file.select(
        "SELECT response, error IS NULL AS ok FROM runs JOIN launches USING (launch) "
        "WHERE response != '{}' ORDER BY ok DESC, launch DESC LIMIT 1"
    )
    if not latest or not (changes := changed_parts(json.loads(latest[0][0]), identity)):
        return False
    if latest[0][1] and not allow_change:
        raise StudyError(
            f"The response has changed since the stored runs were made, in {listing(changes)}. "
            "Use a new folder or, if the results remain comparable, pass "
            "allow_changed_response=True."
        )
    return not latest[0][1]


def package_versions() -> dict[str, str]:
    """The versions of Python and of the installed packages that can affect a result."""
    versions = {"python": platform.python_version(), "platform": sys.platform}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
