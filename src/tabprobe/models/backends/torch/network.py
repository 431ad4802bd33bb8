"""A torch module over encoded rows."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import numpy as np
import torch

from tabprobe.base.errors import ModelError, blamed_on
from tabprobe.base.parallel import in_chunks
from tabprobe.base.statistics import logit
from tabprobe.models.backends.torch.precision import full_precision
from tabprobe.models.preprocessor import Preprocessor
from tabprobe.models.tally import Tally

CHUNK_CELLS = 2**18
GPU_CHUNK_CELLS = 2**23
HALF_DTYPES = (torch.float16, torch.bfloat16)


def best_device() -> torch.device:
    """The GPU if there is one, and else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Network:
    """A module, and how to call it and read it.

    Args:
        module: Gives one score per class, or one for the second of two.
        preprocessor: Makes its inputs from encoded rows.
        shape: Channels, height and width, if it takes images.
        tally: Where to count the rows that the module is given, if anywhere.
        gives_probabilities: Whether its scores are probabilities, not logits.
        threshold: The probability from which the second of two classes is answered.
        gives_score: Whether its one output is a score to be read as it is, such as a prediction.
        cuts: Where the classes are ranges of its margin, the highest margin in each but the last.
        spread: The usual size of a difference between its margins.
        dtype: The dtype of the tensor that the module takes.
        batch_range: The minimum and maximum batch size that it accepts, if those are limited.
    """

    module: torch.nn.Module
    preprocessor: Preprocessor
    shape: tuple[int, ...] | None = None
    tally: Tally | None = field(default=None, kw_only=True, repr=False)
    gives_probabilities: bool = False
    threshold: float | None = None
    gives_score: bool = False
    cuts: tuple[float, ...] = ()
    spread: float = 1.0
    dtype: torch.dtype = torch.float32
    batch_range: tuple[int, int] | None = None

    @property
    def device(self) -> torch.device:
        """Where the module's weights are."""
        return next(chain(self.module.parameters(), self.module.buffers()), torch.zeros(0)).device

    @property
    def rows_per_call(self) -> int:
        """So few rows that the layers' outputs stay in the processor's cache, unless on a GPU."""
        cells = CHUNK_CELLS if self.device.type == "cpu" else GPU_CHUNK_CELLS
        return max(1, cells // len(self.preprocessor.column))

    def inputs(self, rows: np.ndarray, order: Literal["C", "K"] = "C") -> torch.Tensor:
        """The module's inputs for encoded rows, in at least the precision of `dtype`.

        Args:
            rows: Encoded rows.
            order: The memory layout, as `Preprocessor` takes it.
        """
        if self.dtype == torch.float32:
            return torch.from_numpy(self.preprocessor(rows, order)).to(self.device)
        # Only a user's module has another dtype, and it takes the table's numbers unchanged.
        return torch.from_numpy(rows.astype(float, order=order)).to(self.device)

    def outputs(self, inputs: torch.Tensor) -> torch.Tensor:
        """The module's own answer, as a (rows, outputs) tensor."""
        if self.tally:
            self.tally.add({self.tally.stage: len(inputs)})
        shaped = inputs.contiguous().view(-1, *self.shape) if self.shape else inputs
        with full_precision(inputs.device):
            outputs = self._call_module(shaped.to(self.dtype))
        return outputs.float() if outputs.dtype in HALF_DTYPES else outputs

    def _call_module(self, inputs: torch.Tensor) -> torch.Tensor:
        """Split `inputs` into batches within `batch_range`, repeating a row to fill the last."""
        if self.batch_range is None:
            return self.module(inputs).reshape(len(inputs), -1)
        min_size, max_size = self.batch_range
        outputs = []
        for batch in inputs.split(max_size):
            size = max(len(batch), min_size)
            padded = batch[torch.arange(size).clamp(max=len(batch) - 1)]
            outputs.append(self.module(padded).reshape(size, -1)[: len(batch)])
        return torch.cat(outputs)

    def logits(self, inputs: torch.Tensor) -> torch.Tensor:
        """A logit for each class, such that the highest is the label."""
        if not self.cuts:
            return self._class_logits(inputs)
        # Each range gains on the one below by as much as the margin passes the cut between them.
        margins = self.margins(inputs)
        gains = (margins - margins.new_tensor(self.cuts)) / self.spread
        return torch.nn.functional.pad(gains.clamp(-1e4, 1e4).cumsum(dim=1), (1, 0))

    def margins(self, inputs: torch.Tensor) -> torch.Tensor:
        """A (rows, 1) tensor of the module's one score, or of its second class's log-odds."""
        return self.outputs(inputs) if self.gives_score else self._class_logits(inputs).diff(dim=1)

    def _class_logits(self, inputs: torch.Tensor) -> torch.Tensor:
        scores = self.outputs(inputs)
        if self.gives_probabilities:
            if scores.shape[1] == 1 or self.threshold is not None:
                scores = torch.cat([1 - scores[:, -1:], scores[:, -1:]], dim=1)
            scores = scores.clamp_min(torch.finfo(scores.dtype).tiny).log()
        elif scores.shape[1] == 1:
            scores = torch.cat([torch.zeros_like(scores), scores], dim=1)
        if self.threshold is not None:
            scores = scores + scores.new_tensor([logit(self.threshold), 0])
        return scores

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The logits of encoded rows, or their margins where classes are ranges of those."""
        compute = self.margins if self.cuts else self.logits

        def forward(part: np.ndarray) -> np.ndarray:
            inputs = self.inputs(part, order="K")
            with torch.no_grad(), blamed_on("the model failed", ModelError):
                return compute(inputs).cpu().numpy()

        scores = in_chunks(forward, rows, self.rows_per_call)
        if np.isnan(scores).any():
            raise ModelError("the model returned NaN")
        return scores

    def probabilities(self, rows: np.ndarray, temperature: float = 1.0) -> np.ndarray:
        """The softmax of encoded rows' logits, divided by `temperature` first."""
        return (torch.from_numpy(self.scores(rows)).double() / temperature).softmax(dim=1).numpy()

    def gradients(self, inputs: torch.Tensor, label: int) -> torch.Tensor:
        """Per row, the gradient of class `label`'s logit over the mean logit, or of the margin."""
        if self.cuts:
            return torch.autograd.grad(self.margins(inputs.requires_grad_()).sum(), inputs)[0]
        logits = self.logits(inputs.requires_grad_())
        return torch.autograd.grad((logits[:, label] - logits.mean(dim=1)).sum(), inputs)[0]
