"""Reading back what a plot shows."""

import xml.etree.ElementTree as ET

import numpy as np


def texts(svg):
    return [element.text for element in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def words(svg):
    return " ".join(filter(None, texts(svg)))


def curve(figure, name):
    """The points of a line in the key, with heights as a density along the axis."""
    x, masses = map(np.asarray, dict(figure.keys)[name].get_data())
    return x, masses / np.gradient(x)


def bars(artist):
    """The middle, bottom and top of each."""
    corners = np.array([path.vertices[:4] for path in artist.get_paths()])
    return corners[..., 0].mean(axis=1), corners[:, 0, 1], corners[:, 1, 1]
