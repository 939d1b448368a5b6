"""Write docs/api.md from the docstrings of every public name."""

import inspect
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "api.md"
PACKAGES = [
    *["design", "study", "surrogate", "validation", "reporting", "workflows"],
    *["functional", "growth", "risk", "responses", "datasets"],
]
MODULES = [*[f"doaiq_stats.{name}" for name in PACKAGES], "r_bridge", "doaiq_stats"]
INTRODUCTION = """# API reference

`make api` writes this page from the docstrings, whose examples run as tests. Names shown with `dq.`
are also at the top of the package: `import doaiq_stats as dq`. Every result has `tidy()`,
`summary()` and `export(path)`, and goes into `dq.report`.
"""


def signature(value: object) -> str:
    """The parameters without their types, which would double the page."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # exceptions have none
        return ""
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    return re.sub(r"<[^>]* at 0x\w+>", "...", str(inspect.Signature(bare)))


def markdown(docstring: str) -> str:
    """Examples as code blocks, and a Parameters section as a list."""
    paragraphs = []
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        if paragraph.startswith(">>>"):
            paragraph = f"```pycon\n{paragraph}\n```"
        elif match := re.match(r"(\w+)\n-{3,}\n", paragraph):
            entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", paragraph[match.end() :], re.MULTILINE)
            paragraph = "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, text in entries)
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def entry(label: str, value: object) -> str:
    if not value.__doc__:
        raise ValueError(f"{label} has no docstring.")
    parts = [f"### {label}", f"`{label}{signature(value)}`", markdown(value.__doc__)]
    if inspect.isclass(value):
        for name, member in vars(value).items():
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if name[0] != "_" and inspect.isfunction(function) and function.__doc__:
                called = "" if isinstance(member, property) else signature(function)
                parts.append(f"**`.{name}{called}`** {markdown(function.__doc__)}")
    return "\n\n".join(parts)


def page() -> str:
    top, seen, parts = import_module("doaiq_stats"), set(), [INTRODUCTION.strip()]
    for module in map(import_module, MODULES):
        parts += [f"## {module.__name__}", module.__doc__.split("\n\n")[0]]
        for name in sorted(module.__all__, key=str.lower):
            value = getattr(module, name)
            if callable(value) and value not in seen:
                seen.add(value)
                parts.append(
                    entry(f"dq.{name}" if getattr(top, name, None) is value else name, value)
                )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
