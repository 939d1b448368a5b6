"""Progress bars that show on a terminal and in a notebook, and are quiet otherwise."""

import sys

from tqdm import tqdm


def progress_bar(total: int, description: str, *, done: int = 0, unit: str = "run") -> tqdm:
    """A bar to use as a context manager; it stays hidden for work under a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total, initial=done, desc=description, unit=unit, disable=not watched, delay=1
    )
