"""Put each slider figure's frames into its page, with the scripts that draw them."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import copyfile

from ensembleuq.plots.slider import METADATA_KEY

PLOTLY = "plotly.min.js"
FRAMES_CLASS = "slider-frames"


def embed_frames(app: Sphinx, page: nodes.document) -> None:
    """MyST-NB drops an output's metadata, so read it from the notebook that it has written."""
    cells = [node for node in page.findall(nodes.container) if "cell_index" in node]
    if not cells:
        return
    path = Path(app.env.mystnb_config.output_folder, f"{app.env.docname}.ipynb")
    notebook = nbformat.read(path, as_version=4)
    for cell in cells:
        for output in notebook.cells[cell["cell_index"]].get("outputs", []):
            if frames := output.get("metadata", {}).get(METADATA_KEY):
                escaped = frames.replace("<", r"\u003c")
                html = f'<script type="application/json" class="{FRAMES_CLASS}">{escaped}</script>'
                cell += nodes.raw("", html, format="html")


def add_scripts(app: Sphinx, name: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Plotly is several megabytes, so only the pages with a slider load it."""
    if f'class="{FRAMES_CLASS}"' in context.get("body", ""):
        app.add_js_file(PLOTLY, loading_method="defer")
        app.add_js_file("slider.js", loading_method="defer")


def copy_plotly(app: Sphinx) -> None:
    static_directory = Path(app.outdir, "_static")
    static_directory.mkdir(parents=True, exist_ok=True)
    copyfile(str(files("plotly") / "package_data" / PLOTLY), static_directory / PLOTLY)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", copy_plotly)
    app.connect("doctree-read", embed_frames)
    app.connect("html-page-context", add_scripts)
    return {"parallel_read_safe": True}
