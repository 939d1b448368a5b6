"""Run the command at the top of each console block in docs/benchmarks.md, and store its output.

python benchmarks/run.py [WORD ...]    only the blocks whose command has one of these words

A block keeps its figures if its command fails, or names a folder by a variable that is not set.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from harness import ONE_THREAD

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"
BLOCK = re.compile(r"```console\n\$ (python .*)\n(?:(?!```).*\n)*```")


def refresh(command: str) -> bool:
    """Whether the command ran."""
    arguments = [os.path.expandvars(word) for word in shlex.split(command)[1:]]
    if unset := [word for word in arguments if word.startswith("$")]:
        print(f"Kept, as {unset[0]} is not set: {command}")
        return True
    print(command, flush=True)
    # A pinned BLAS kernel would slow both sides, but not equally.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    ran = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=environment | ONE_THREAD,
        stdout=subprocess.PIPE,
        text=True,
    )
    if ran.returncode == 0:
        output = "\n".join(line.rstrip() for line in ran.stdout.strip("\n").splitlines())
        block = f"```console\n$ {command}\n{output}\n```"
        PAGE.write_text(
            BLOCK.sub(lambda old: block if old[1] == command else old[0], PAGE.read_text())
        )
    return ran.returncode == 0


if __name__ == "__main__":
    commands = BLOCK.findall(PAGE.read_text())
    chosen = [c for c in commands if any(word in c for word in sys.argv[1:] or [""])]
    if failed := [command for command in chosen if not refresh(command)]:
        sys.exit("Failed, so the old figures stand:\n" + "\n".join(failed))
