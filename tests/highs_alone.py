"""The mixed-integer program as an attack of its own, with no help from the other solvers."""

import numpy as np

from tabprobe.attacks.base import Attack
from tabprobe.attacks.exact.milp.proof import Proof
from tabprobe.attacks.exact.task import Task
from tabprobe.runner.records import Certificate


class HighsAlone(Attack):
    def plan(self, problem):
        def search(oracle):
            task = Task(problem, oracle, np.inf, None, None)
            bound = min(*map(Proof(task, task.bounds).bound, task.ways), oracle.distance)
            return {"certificate": Certificate(bound, task.is_tight(bound), tuple(task.relaxed))}

        return search
