"""The import contracts order the packages. Within them, no module may import itself in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import symfisher

ROOT = Path(symfisher.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in inner)


def test_the_modules_can_be_put_in_order():
    imports = {name: set(imported_by(path)) for name, path in MODULES.items()}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("symfisher.errors") < order.index("symfisher.model.model")
