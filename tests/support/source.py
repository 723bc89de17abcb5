"""The package's source files, and the messages in them."""

import ast

from helpers import ROOT


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    parts = parts if parts[0] == "propara_eval" else ("propara_eval", *parts)
    return ".".join(parts).removesuffix(".__init__")


FILES = {
    module_name(path): path
    for folder in ("propara_eval", "predictors")
    for path in sorted((ROOT / folder).rglob("*.py"))
}


def messages():
    for path in [*(ROOT / "propara_eval").rglob("*.py"), *(ROOT / "predictors").rglob("*.py")]:
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.JoinedStr):
                yield "".join(getattr(part, "s", "VALUE") for part in node.values)
            elif isinstance(node, ast.Constant) and node not in docstrings:
                yield node.value if isinstance(node.value, str) else ""
