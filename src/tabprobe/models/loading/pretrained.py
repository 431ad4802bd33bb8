"""Pretrained image classifiers, from the Hugging Face Hub or from a folder in its layout."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tabprobe.base.errors import InputError
from tabprobe.base.pointer_files import validate_not_pointer
from tabprobe.models.backends.torch.network import best_device
from tabprobe.models.loading.formats import import_extra


class PretrainedImageNetwork(torch.nn.Module):
    """A network behind its own normalisation, so that it takes pixels between 0 and 1.

    Args:
        network: A transformers model for image classification.
        mean: What it expects to be subtracted from each channel.
        deviation: What it expects each channel to be divided by.
        side: The side of the images that it was trained on, if it states one.

    Attributes:
        pretrained_classes: Per class, its names between commas.
    """

    def __init__(
        self, network: Any, mean: Sequence[float], deviation: Sequence[float], side: int | None
    ) -> None:
        super().__init__()
        self.network, self.side = network, side
        self.pretrained_classes = [name for _, name in sorted(network.config.id2label.items())]
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(deviation, dtype=torch.float32).view(-1, 1, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if images.ndim != 4 or self.side not in (None, images.shape[-1]):
            size = f" dataset.size={self.side}" if self.side else ""
            raise InputError(f"this network takes images as dataset=images{size} gives them")
        return self.network(pixel_values=(images - self.mean) / self.std).logits


def load_pretrained(name: str, allow_pickle: bool) -> PretrainedImageNetwork:
    """The network, on the GPU if there is one. Code that comes with it is never run.

    Args:
        name: Its name on the Hub, or its folder.
        allow_pickle: Whether its weights may be a pickle, and not only safetensors.
    """
    for pattern in ("*.safetensors", "*.bin"):
        for path in Path(name).glob(pattern):
            validate_not_pointer(path)
    transformers = import_extra("transformers", "pretrained")
    network = transformers.AutoModelForImageClassification.from_pretrained(
        name, dtype=torch.float32, trust_remote_code=False, use_safetensors=not allow_pickle or None
    )
    if timm := getattr(network.config, "pretrained_cfg", None):
        inputs = timm["mean"], timm["std"], timm["input_size"][-1]
    else:
        inputs = _inputs(transformers.ImageProcessingMixin.get_image_processor_dict(name)[0])
    return PretrainedImageNetwork(network, *inputs).eval().to(best_device())


def _inputs(processor: Mapping[str, Any]) -> tuple[Sequence[float], Sequence[float], int | None]:
    """The mean, deviation and side in an image processor's settings."""
    size = processor.get("crop_size" if processor.get("do_center_crop") else "size")
    side = size.get("width", size.get("shortest_edge")) if isinstance(size, dict) else size
    if processor.get("do_flip_channel_order") or processor.get("rescale_offset"):
        raise InputError("its images need more than scaling; wrap it in a torch module of your own")
    if not processor.get("do_normalize", "image_mean" in processor):
        return [0.0], [1.0], side
    return processor["image_mean"], processor["image_std"], side
