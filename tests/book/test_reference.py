"""The reference lists every public name, and describes every parameter of what it lists."""

import ast
import inspect
import pkgutil
import re

import nbformat
import pytest

import ensembleuq
from ensembleuq.studies.sources import REPOSITORY

PAGE = (REPOSITORY / "book" / "reference.md").read_text("utf-8")
LISTED = re.findall(r"\.\. auto(?:class|function|module):: (\S+)", PAGE)


def iterate_entries(name):
    """What autodoc shows for a name: itself, and the public members that it defines."""
    thing = pkgutil.resolve_name(name)
    if not inspect.ismodule(thing):
        yield name, thing
    if inspect.ismodule(thing) or inspect.isclass(thing):
        module = getattr(thing, "__module__", name)
        for key in vars(thing):
            member = getattr(thing, key, None)
            own = inspect.isroutine(member) or inspect.isclass(member)
            own = own and getattr(member, "__module__", None) == module
            if own and not re.fullmatch(r"_.*|set_\w+_request", key):
                yield from iterate_entries(f"{name}.{key}")


def find_described_names(docstring):
    """The names that have a description in a NumPy-style section of parameters or fields."""
    sections = re.findall(
        r"(?ms)^(?:Parameters|Attributes)\n-+\n(.*?)(?=^[\w ]+\n---|\Z)", docstring
    )
    headings = re.findall(r"(?m)^([\w\\*, ]+?)(?: :.*)?\n +\S", "\n".join(sections))
    return set(re.findall(r"\w+", " ".join(headings)))


def test_a_bare_name_or_a_mention_is_no_description():
    docstring = (
        "Uses `d`.\n\nParameters\n----------\na, *b : int\n    Two.\nc : int\n\n"
        "Returns\n-------\ne : int\n    One."
    )
    assert find_described_names(docstring) == {"a", "b"}


def test_every_public_name_is_listed():
    assert {f"ensembleuq.{name}" for name in ensembleuq.__all__} - set(LISTED) == set()


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_every_function_and_class_that_a_chapter_imports_is_listed(path):
    cells = nbformat.read(path, as_version=4).cells
    code = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    imported = [
        f"{node.module}.{alias.name}"
        for node in ast.walk(code)
        # `studies` holds what belongs to one paper, which its chapter explains.
        if isinstance(node, ast.ImportFrom) and re.match(r"ensembleuq(?!\.studies)", node.module)
        for alias in node.names
    ]
    listed = [thing for name in LISTED for _, thing in iterate_entries(name)]
    things = {name: pkgutil.resolve_name(name) for name in imported}
    assert [name for name, thing in things.items() if callable(thing) and thing not in listed] == []


def test_every_glossary_entry_links_to_a_section():
    glossary = (REPOSITORY / "book" / "glossary.md").read_text("utf-8")
    entries = glossary.partition("```{glossary}\n")[2].removesuffix("\n```\n").split("\n\n")
    assert len(entries) > 80
    assert [entry for entry in entries if not re.search(r"\]\([\w./]+#[\w-]+\)$", entry)] == []


@pytest.mark.parametrize("listed", LISTED)
def test_every_parameter_is_described(listed):
    gaps = {}
    for name, thing in iterate_entries(listed):
        parameters = inspect.signature(thing).parameters.keys() - {"self"}
        if absent := parameters - find_described_names(inspect.getdoc(thing) or ""):
            gaps[name] = sorted(absent)
    assert not gaps, "\n".join(f"{name}: {', '.join(absent)}" for name, absent in gaps.items())
