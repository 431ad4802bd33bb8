"""For images: source, start and result, where it changed, and where the network looks."""

from pathlib import Path
from typing import Any

import numpy as np

from tabprobe.report.examples import chosen_examples
from tabprobe.report.numbers import number
from tabprobe.report.style import canvas, short
from tabprobe.report.terms import class_name
from tabprobe.results.result import Result


def pictures(result: Result, path: Path) -> None:
    """Draw some of a result's evading images into the file `path`."""
    schema, shape = result.schema, result.schema.shape or ()
    shown = chosen_examples(result)
    frames = {"Source": result.original, "Start": result.starts, "Adversarial": result.adversarial}
    rows = {
        title: schema.encode(frame.iloc[shown])
        for title, frame in frames.items()
        if frame is not None
    }
    # The model has answered all these rows, and a start is of its row's target class.
    known = {"Source": "label", "Start": "target", "Adversarial": "adversarial_label"}
    position, table = result.model.position, result.rows.iloc[shown]
    labels = {title: np.array(list(map(position, table[known[title]]))) for title in rows}
    maps = {"Change": np.abs(rows["Adversarial"] - rows["Source"]).reshape(-1, *shape).sum(axis=1)}
    if result.model.traits.network and result.model.backend.network.shape:
        maps |= {
            f"Grad-CAM, {title.lower()}": _grad_cam(result, rows[title], labels[title])
            for title in rows
            if title != "Source"
        }
    low = schema.array("low").min()
    high = schema.array("high").max()
    columns = len(rows) + len(maps)
    with canvas(path, 1.7 * columns, 1.8 * len(shown), len(shown), columns) as grid:
        for i, panels in enumerate(grid):
            for axes, (title, part) in zip(panels, rows.items(), strict=False):
                image = (part[i].reshape(shape).transpose(1, 2, 0) - low) / (high - low)
                label = short(class_name(result, result.model.classes[labels[title][i]]), 12)
                _show(axes, image.clip(0, 1), f"{title}: {label}", "gray")
            for axes, (title, heat) in zip(panels[len(rows) :], maps.items(), strict=True):
                size = f" ({number(result.distances[shown[i]])})" if title == "Change" else ""
                _show(axes, heat[i], title + size, "inferno")


def _show(axes: Any, image: np.ndarray, title: str, colours: str) -> None:
    axes.imshow(image, cmap=colours, interpolation="nearest")
    axes.set_title(title, fontsize=9)
    axes.axis("off")


def _grad_cam(result: Result, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    import torch
    from captum.attr import LayerAttribution, LayerGradCam

    network = result.model.backend.network
    assert network.shape is not None
    # An exported graph keeps its convolutions as operations, so it is explained at its input.
    entry = torch.nn.Identity()
    convolutions = [m for m in network.module.modules() if isinstance(m, torch.nn.Conv2d)]
    layer = convolutions[-1] if convolutions else entry
    images = network.inputs(rows).reshape(-1, *network.shape).requires_grad_()
    cam = LayerGradCam(lambda batch: network.logits(entry(batch)), layer)
    heat = cam.attribute(images, np.maximum(labels, 0).tolist(), relu_attributions=True)
    enlarged = LayerAttribution.interpolate(heat, network.shape[1:], "bilinear")
    return enlarged[:, 0].numpy(force=True)
