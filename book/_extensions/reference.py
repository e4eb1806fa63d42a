"""What the book's build adds to autodoc."""

from sphinx.application import Sphinx


def skip_tuple_fields(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    """A named tuple's docstring describes its fields; their own docstrings only number them."""
    return (member.__doc__ or "").startswith("Alias for field number") or None


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-skip-member", skip_tuple_fields)
    return {"parallel_read_safe": True}
