"""Copy a finished medium study into the package, with what is needed to repeat it.

python scripts/ship_medium_study.py STUDY_FOLDER "COMMAND" "HARDWARE"
"""

import json
import sys
from pathlib import Path

import doaiq_stats as dq

TARGET = Path(__file__).parents[1] / "doaiq_stats" / "datasets" / "results"

folder, command, hardware = sys.argv[1:]
study = dq.Study.open(folder)
status, launches = study.status(), study.launches()
if status["failed"] or status["pending"] or len(launches) > 1:
    sys.exit(f"Ship a study that finished in one launch, without failures; this has {status}.")
provenance = {
    "command": command,
    "hardware": hardware,
    "random_state": study.random_state,
    "largest_share": study.space["share"].upper[0],
    "versions": launches.drop(columns=["launch", "started (UTC)", "runs"]).iloc[0].to_dict()
    | {"doaiq-stats": dq.__version__},
}
TARGET.mkdir(exist_ok=True)
study.results().drop(columns=["status", "error"]).to_csv(TARGET / "medium.csv", index=False)
(TARGET / "medium.json").write_text(json.dumps(provenance, indent=2) + "\n")
