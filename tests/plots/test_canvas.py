"""Labels stay text, and the same figure gives the same bytes."""

import io
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread

from bayesd.plots import canvas
from tests.plots.reading import texts

AWKWARD = ["$5 or $6", r"$\frac{$", "<script>alert(1)</script>", "a & b", "_hidden", "日本語", "Ελληνικά", "]]>", "--"]


def labelled(names):
    figure, (panel,) = canvas.grid(title="Title")
    canvas.name_rows(panel, names)
    canvas.legend(figure, {name: panel.plot([1, 10], [0, 1])[0] for name in names})
    panel.set_xscale("log")
    return figure


def test_labels_stay_text():
    svg = canvas.picture(lambda: labelled(AWKWARD))
    assert all(texts(svg).count(name) == 2 for name in AWKWARD)
    assert not [element for element in ET.fromstring(svg).iter() if element.tag.endswith("script")]
    assert "10" in texts(svg)


def test_what_xml_cannot_hold_is_replaced():
    svg = canvas.picture(lambda: labelled(["a\x00b\x1b", "two\nlines", "\ud800\uffff", "\u202eright"]))
    assert {"a\ufffdb\ufffd", "two lines", "\ufffd\ufffd", "\ufffdright"} <= set(texts(svg))


def test_long_labels_keep_both_ends_and_fit_in_the_picture():
    names = ["W" * 5000 + end for end in "12"]
    assert [text[-1] for text in texts(canvas.picture(lambda: labelled(names))) if "…" in text] == list("1212")
    image = imread(io.BytesIO(canvas.picture(lambda: labelled(names), "png", "A warning. " * 30)))
    assert all((edge == 1).all() for edge in (image[0], image[-1], image[:, 0], image[:, -1]))


@pytest.mark.parametrize("format", ["svg", "png"])
def test_the_bytes_depend_on_no_thread_and_no_style_of_the_caller(format):
    first = canvas.picture(lambda: labelled(AWKWARD), format)
    with matplotlib.rc_context({"lines.linewidth": 9, "figure.facecolor": "red"}), ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: canvas.picture(lambda: labelled(AWKWARD), format), range(3))) == {first}
        assert matplotlib.rcParams["lines.linewidth"] == 9


def test_a_band_holds_the_quantiles():
    _, (panel,) = canvas.grid()
    entries = canvas.band(panel, [1, 2], np.tile(np.arange(1001.0), (2, 1)))
    assert list(entries["median"].get_ydata()) == [500, 500]
    assert set(entries["95%"].get_paths()[0].vertices[:, 1]) == {25, 975}
    assert set(entries["50%"].get_paths()[0].vertices[:, 1]) == {250, 750}
