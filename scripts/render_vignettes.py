"""Run the vignettes, and render them to self-contained HTML with an index.

python scripts/render_vignettes.py [NAME ...]
"""

import re
import sys
import tempfile
from html import escape
from pathlib import Path

import jupytext
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.preprocessors import ExecutePreprocessor
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

import r_bridge

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "build" / "vignettes"
FIRST, NEEDS_R = "getting_started", "for_r_users"

PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>{style}</style></head><body>{body}</body></html>
"""
STYLE = (ROOT / "doaiq_stats" / "reporting" / "style.css").read_text() + (
    HtmlFormatter().get_style_defs(".highlight")
    + ".prompt, .anchor-link { display: none } .output_area { overflow-x: auto }"
    + ".output_area pre { background: none; border-left: 3px solid #0072B2 }"
    + "@media (min-width: 60rem) { .output_area pre { white-space: pre-wrap } }"
    + "math[display=block] { overflow-x: auto; padding: .3rem 0 }"
)
MATHS = re.compile(r"\$\$(.+?)\$\$|\$([^$]+?)\$", re.DOTALL)


def title_of(script: Path) -> str:
    return next(line[4:] for line in script.read_text().splitlines() if line.startswith("# # "))


def is_progress(output: dict) -> bool:
    return output.get("name") == "stderr" and "%|" in output["text"]


def render(script: Path) -> None:
    notebook = jupytext.read(script, fmt="py:percent")
    with tempfile.TemporaryDirectory() as folder:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{folder}/kernel"})
        runner = ExecutePreprocessor(timeout=900, coalesce_streams=True, config=config)
        runner.preprocess(notebook, {"metadata": {"path": folder}})
    # Browsers typeset MathML themselves. It is put in last, so that Markdown cannot mangle it.
    formulas: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        formulas.append(convert(match[1] or match[2], display="block" if match[1] else "inline"))
        return f"FORMULA{len(formulas) - 1}END"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = MATHS.sub(set_aside, cell.source)
            continue
        cell.outputs = [output for output in cell.outputs if not is_progress(output)]
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                output.metadata["image/png"] = {"alt": "Plot made by the code above"}
    body = HTMLExporter(template_name="basic").from_notebook_node(notebook)[0]
    body = re.sub(r"FORMULA(\d+)END", lambda match: formulas[int(match[1])], body)
    write(script.stem, title_of(script), f'<nav><a href="index.html">All vignettes</a></nav>{body}')


def write(name: str, title: str, body: str) -> None:
    page = PAGE.format(title=escape(title), style=STYLE, body=body)
    (OUT / f"{name}.html").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    scripts = sorted((ROOT / "vignettes").glob("*.py"), key=lambda s: (s.stem != FIRST, s.stem))
    if not r_bridge.available():
        print(f"Leaving out {NEEDS_R}, as R was not found.")
        scripts = [script for script in scripts if script.stem != NEEDS_R]
    for script in scripts:
        if script.stem in (sys.argv[1:] or [script.stem]):
            print(f"Running {script.name}", flush=True)
            render(script)
    links = "".join(f'<li><a href="{s.stem}.html">{escape(title_of(s))}</a></li>' for s in scripts)
    write("index", "doaiq-stats vignettes", f"<h1>doaiq-stats vignettes</h1><ul>{links}</ul>")
    print(OUT / "index.html")
