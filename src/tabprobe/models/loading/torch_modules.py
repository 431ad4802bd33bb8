"""A user's own torch module, and whether it gives logits, probabilities or labels."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.base.parallel import in_chunks
from tabprobe.base.statistics import evenly_spread
from tabprobe.models.backends.torch.network import Network
from tabprobe.models.loading.torch_exports import get_exported_input, validate_eval_mode
from tabprobe.models.preprocessor import Preprocessor
from tabprobe.models.signature import ColumnSpec, Signature, get_signature
from tabprobe.schema.schema import Schema

PROBE_ROWS = 32
MAX_LOGIT = 50
REPEAT_COUNT = 50
# Relative to the largest output. Rounding that depends on the batch stays below it.
MAX_BATCH_DIFFERENCE = 1e-3
STRETCHES = (3, 100, 10_000)


@dataclass(frozen=True)
class TorchFunction:
    """A module that takes the table's numbers as they are, as a function of a DataFrame.

    Args:
        network: The module over those numbers.
        gives_labels: Whether it answers with classes, not scores.
        outputs: How many numbers it gives for a row.
        may_be_logits: Whether some of those were negative, and all as small as logits are.
        input_signature: The names and dtypes of its columns, if any are declared.
    """

    network: Network
    gives_labels: bool = False
    outputs: int = 1
    may_be_logits: bool = False
    input_signature: Signature | None = None

    @classmethod
    def of(
        cls, module: torch.nn.Module, sample: pd.DataFrame, shape: tuple[int, ...] | None
    ) -> TorchFunction:
        """Reads the kind of output from the module's answers, which show it in any format.

        Args:
            module: The user's module, which is left as it is.
            sample: Rows that it takes.
            shape: Channels, height and width, if it takes images.
        """
        signature = get_signature(module, sample.columns)
        with blamed_on("the model failed"):
            rows = sample.iloc[evenly_spread(np.arange(len(sample)), PROBE_ROWS)].to_numpy(float)
            network, outputs = _probe_network(_get_eval_module(module), rows, shape)
            _validate_determinism(network, rows, outputs)
        if not network.dtype.is_floating_point:
            dtype = torch.empty(0, dtype=network.dtype).numpy().dtype
            names = signature.names if signature and signature.names else [None] * rows.shape[1]
            signature = Signature(tuple(ColumnSpec(name, dtype) for name in names))
        function = cls(network, input_signature=signature)
        if outputs.dtype.kind != "f":
            return replace(function, gives_labels=True)
        bounded = _in_unit_range(outputs) and _stays_in_unit_range(network, rows)
        may_be_logits = bool(outputs.min() < 0 and np.abs(outputs).max() < MAX_LOGIT)
        network = replace(network, gives_probabilities=bounded)
        return replace(
            function, network=network, outputs=outputs.shape[1], may_be_logits=may_be_logits
        )

    @property
    def n_features_in_(self) -> int:
        return len(self.network.preprocessor.column)

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        rows = frame.to_numpy(float)
        if self.gives_labels or self.network.gives_probabilities or self.network.gives_score:
            return _outputs(self.network, rows)
        return self.network.probabilities(rows)

    def as_score(self, of_probability: bool) -> TorchFunction:
        """With a single output read as it is, unless it is a logit and a probability is wanted."""
        network = self.network
        is_logit = of_probability and not network.gives_probabilities
        gives_score = self.outputs == 1 and not is_logit
        return replace(self, network=replace(network, gives_score=gives_score))

    def as_network(self, schema: Schema) -> Network | None:
        """The module over encoded rows, unless those differ from the table's numbers."""
        coded = any(feature.levels is not None for feature in schema.features)
        if coded or self.gives_labels or not self.network.dtype.is_floating_point:
            return None
        # The back end bypasses the signature, so it would skip a cast that rounds the inputs.
        specs = self.input_signature.columns if self.input_signature else ()
        is_rounded = any(spec.dtype == np.float32 for spec in specs)
        return None if is_rounded and self.network.dtype == torch.float64 else self.network


def _get_eval_module(module: torch.nn.Module) -> torch.nn.Module:
    """Return `module`, or a copy in evaluation mode. An exported graph has no mode to set."""
    validate_eval_mode(module)
    if get_exported_input(module) or not any(part.training for part in module.modules()):
        return module
    module = copy.deepcopy(module)
    with suppress(NotImplementedError):  # An exported submodule rejects `eval`.
        module.eval()
    for part in module.modules():
        part.training = False
    return module


def _probe_network(
    module: torch.nn.Module, rows: np.ndarray, shape: tuple[int, ...] | None
) -> tuple[Network, np.ndarray]:
    """Return the module with the first input dtype that it accepts, and its outputs for `rows`."""
    network = Network(module, Preprocessor.identity(rows.shape[1]), shape)
    if exported := get_exported_input(module):
        network = replace(network, dtype=exported.dtype, batch_range=exported.batch_range)
        return network, _outputs(network, rows)
    errors = {}
    for dtype in _get_candidate_dtypes(module):
        try:
            return replace(network, dtype=dtype), _outputs(replace(network, dtype=dtype), rows)
        except Exception as error:  # A module may check its input's dtype in any way.
            errors[dtype] = error
    raise next(iter(errors.values()))


def _get_candidate_dtypes(module: torch.nn.Module) -> list[torch.dtype]:
    """float64 comes first if any tensor has it, because type promotion hides a narrower input."""
    tensors = [*module.parameters(), *module.buffers()]
    for part in module.modules():
        tensors += [value for value in vars(part).values() if isinstance(value, torch.Tensor)]
    dtypes = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtypes.sort(key=lambda dtype: -dtype.itemsize)
    return list(dict.fromkeys([*dtypes, torch.get_default_dtype(), torch.float64, torch.int64]))


def _validate_determinism(network: Network, rows: np.ndarray, outputs: np.ndarray) -> None:
    """Raise an InputError if a row's output is random, or depends on the rest of its batch."""
    resolution = torch.finfo(network.dtype).eps if network.dtype.is_floating_point else 0
    scale = np.nanmax(np.abs(outputs.astype(float)), initial=1)
    tolerance = (
        max(MAX_BATCH_DIFFERENCE, 4 * resolution) * scale if outputs.dtype.kind == "f" else 0
    )

    def has_changed(indices: np.ndarray) -> bool:
        difference = _outputs(network, rows[indices]).astype(float) - outputs[indices]
        return bool((np.abs(difference) > tolerance).any())

    indices = np.arange(len(rows))
    for _ in range(REPEAT_COUNT):
        rng_state = torch.get_rng_state()
        if has_changed(indices):
            raise InputError(
                "the torch module gives random outputs in evaluation mode, which would count as "
                "evasions; pass `training=self.training` to functional dropout"
            )
        if torch.equal(rng_state, torch.get_rng_state()):
            break
    if has_changed(indices // 2):
        raise InputError(
            "the torch module's output for a row depends on the other rows in its batch, as with "
            "batch normalization in training mode or without running statistics"
        )


def _outputs(network: Network, rows: np.ndarray) -> np.ndarray:
    def forward(part: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return network.outputs(network.inputs(part)).cpu().numpy()

    return in_chunks(forward, rows, network.rows_per_call)


def _in_unit_range(outputs: np.ndarray) -> bool:
    return not ((outputs < 0) | (outputs > 1 + 1e-6)).any()


def _stays_in_unit_range(network: Network, rows: np.ndarray) -> bool:
    """Logits may lie between 0 and 1 for a few rows, but not for rows far off on every side."""
    noise = np.random.default_rng(0).normal(size=(PROBE_ROWS, rows.shape[1]))
    noise *= 1 + np.abs(np.nan_to_num(rows)).max(axis=0)
    far = np.concatenate([side * stretch * noise for stretch in STRETCHES for side in (-1, 1)])
    with suppress(IndexError, RuntimeError, ValueError):  # An embedding takes no such rows.
        return _in_unit_range(_outputs(network, far))
    return True
