"""The command prints nothing when the interpreter exits."""

import copy
import subprocess
import sys

import torch

from tabprobe.models.backends.torch.optimiser import minimise, seeded

SCRIPT = """
import importlib.util, sys, torch
from tabprobe.app import cli
from tabprobe.models.backends.torch.optimiser import minimise

module = torch.nn.Linear(2, 1)
minimise(lambda batch: module(torch.ones(2)).sum(), module, 4, 1, 2, 0.1, 0)
assert not {"triton", "torch._dynamo"} & set(sys.modules)
if importlib.util.find_spec("triton"):
    import triton
cli._task("schema")
"""


def test_training_imports_no_triton_and_exit_reports_no_leaks():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_training_matches_torch_adam():
    inputs = torch.linspace(-1, 1, 24).reshape(8, 3)
    module = torch.nn.Linear(3, 1)
    expected = copy.deepcopy(module)
    with seeded(0):
        minimise(lambda batch: module(inputs[batch]).square().mean(), module, 8, 3, 4, 0.1, 0.01)
    optimizer = torch.optim.Adam(expected.parameters(), 0.1, weight_decay=0.01, fused=True)
    with seeded(0):
        for _ in range(3):
            for batch in torch.randperm(8).tensor_split(2):
                optimizer.zero_grad()
                expected(inputs[batch]).square().mean().backward()
                optimizer.step()
    assert torch.equal(module.weight, expected.weight)
