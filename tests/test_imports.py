"""Imports point down the table of layers in book/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROWS = re.findall(
    r"^\| [A-Z][\w ]+ \| (`.+?) \|", (ROOT / "book/architecture.md").read_text("utf-8"), re.M
)
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in re.findall(r"`(\w+)", row)}
MODULES = [path.relative_to(ROOT) for path in sorted(ROOT.glob("ensembleuq/**/[a-z]*.py"))]


def list_imports(path):
    """Each imported name with its module, also where the import is lazy or inside a function."""
    nodes = ast.walk(ast.parse((ROOT / path).read_text("utf-8")))
    return [
        f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


@pytest.mark.parametrize("path", MODULES, ids=str)
def test_a_module_imports_nothing_from_a_higher_layer(path):
    own = DEPTH[Path(path.parts[1]).stem]
    imported = set(re.findall(r"ensembleuq\.(\w+)", " ".join(list_imports(path))))
    assert {name for name in imported if DEPTH.get(name, own) < own} == set()


def test_no_modules_import_each_other():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("ensembleuq/**/*.py")
    }
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in list_imports(path)}
        for module, path in paths.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # A cycle raises, and is named.
    assert order.index("ensembleuq.plant.ledger") < order.index("ensembleuq.plant.model")
