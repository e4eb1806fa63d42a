"""What a slider figure stores for the page. tests/book/test_browser.py moves the sliders."""

import json

import numpy as np
import pytest

from ensembleuq.plots import slider


@pytest.fixture
def show(monkeypatch):
    outputs = []
    monkeypatch.setattr(
        slider, "display", lambda data, metadata, raw: outputs.append((data, metadata))
    )

    def show_figure(*args, **kwargs):
        slider.show_slider_figure(*args, label="Slope", **kwargs)
        ((data, metadata),) = outputs
        return data, json.loads(metadata[slider.METADATA_KEY])

    return show_figure


def draw_slope(slope, top, bottom):
    top.plot([0, 1, np.nan, 2], [5, 6, np.nan, 7], "o", label="fixed")
    top.plot([0, 1], [0, slope], "--")
    bottom.axvline(slope)
    bottom.set(xscale="log", xlim=(1, 100), ylim=(-2, 3), xlabel="Slope")
    return f"The slope is {slope}."


def test_the_still_image_and_its_text_show_the_initial_value(show):
    data, specification = show(draw_slope, [1, 2, 3], initial=2, n_panels=2)
    assert data["image/png"].startswith(b"\x89PNG")
    assert data["text/plain"] == "The slope is 2."
    assert specification["initial"] == 1


def test_each_frame_has_its_lines_and_a_shared_line_is_stored_once(show):
    _, specification = show(draw_slope, [1, 2, 3], initial=2, n_panels=2)
    traces = specification["traces"]
    top, bottom = specification["frames"][2]["panels"]
    fixed, sloped, vertical = (traces[index] for index in top["traces"] + bottom["traces"])
    assert len(traces) == 1 + 2 * 3
    assert (fixed["y"], fixed["mode"], fixed["showlegend"]) == ([5, 6, None, 7], "markers", True)
    assert (sloped["y"], sloped["line"]["dash"], sloped["showlegend"]) == ([0, 3], "dash", False)
    assert (vertical["x"], vertical["y"]) == ([3, 3], [-2, 3])
    assert bottom["xaxis"] == {"title": {"text": "Slope"}, "type": "log", "range": [0, 2]}


def test_a_small_range_far_from_zero_keeps_its_shape(show):
    def draw(_, ax):
        ax.plot([20000.01, 20000.02, 20000.04])
        return ""

    _, specification = show(draw, [0], initial=0)
    assert specification["traces"][0]["y"] == [20000.01, 20000.02, 20000.04]


def test_an_artist_that_the_page_cannot_draw_is_refused(show):
    with pytest.raises(ValueError, match="PathCollection"):
        show(lambda _, ax: ax.scatter([0], [0]), [1], initial=1)


def test_an_initial_value_outside_the_values_is_refused(show):
    with pytest.raises(ValueError, match="initial=4"):
        show(draw_slope, [1, 2], initial=4, n_panels=2)
