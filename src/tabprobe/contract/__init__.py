"""Checks that any attack or detector must pass, for users to run on their own."""

from tabprobe.contract.attacks import check_attack
from tabprobe.contract.detectors import check_detector

__all__ = ["check_attack", "check_detector"]
