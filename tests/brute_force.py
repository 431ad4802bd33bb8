"""Every row of a small table, and the cheapest that a schema allows, in plain pandas."""

import re
from itertools import product

import numpy as np
import pandas as pd
from hypothesis import strategies as st

NORMS = {"l0": 0, "l1": 1, "l2": 2, "linf": np.inf, "cost": 1}
GRADES = ["low", "mid", "high"]
GRID = pd.DataFrame(
    product(range(5), range(4), [0, 1, 2, 3, np.nan], "xyz", GRADES, [0, 1]),
    columns=["a", "b", "c", "job", "grade", "p"],
)
GRID = GRID.assign(q=1 - GRID["p"], total=GRID["a"] + GRID["b"], twice=2 * GRID["c"])
FORMULAS = {"total": "a + b", "twice": "2 * c"}
RULES = [
    "a <= b + 1",
    "a + 2 * b - c < 7",
    "a == 0 or c > 0",
    "not (a > 2 and job == 'y')",
    "job in ['x', 'z'] or b + c >= 2",
    "a != b",
    "a + c <= 3",
    "not (c < 1 or c > b) or a == 4",
    "not (a == c)",
    "a + b == 4 or p == 1",
    "a - old(a) <= 1",
    "c >= old(c) - 1",
    "a + b <= old(a) + old(b)",
    "old(job) != 'x' or b == old(b)",
]
FEE = st.sampled_from([0, 1, 2.5])
COST = st.sampled_from([0.5, 3])
NUMBER = {
    "mutable": st.booleans(),
    "cost": COST,
    "direction": st.sampled_from(["up", "down"]),
    "max_change": st.sampled_from([1, [2, 0.5], "50%"]),
    "price": st.sampled_from([1, [0.3, 2]]),
    "fee": FEE,
}
JOB_MOVES = st.sampled_from([{"x": ["z"], "y": []}, {"z": ["y"]}])


def _some(**optional):
    return st.fixed_dictionaries({}, optional=optional)


def _declare_bounds(schema):
    """Limit the attacker to GRID: a bound that is only inferred would be challenged."""
    features = dict(schema["features"])
    for name in ("a", "b", "c", *FORMULAS):
        features[name] = features[name] | {"min": 0, "max": int(GRID[name].max())}
    return schema | {"features": features}


SCHEMAS = st.fixed_dictionaries(
    {
        "features": st.fixed_dictionaries(
            {
                "a": _some(**NUMBER),
                "b": _some(**NUMBER),
                "c": _some(**NUMBER, blank=st.booleans()),
                "job": _some(cost=COST, fee=FEE, transitions=JOB_MOVES),
                "grade": _some(fee=FEE, transitions=st.just({"low": ["high"]})).map(
                    lambda own: own | {"type": "ordinal", "levels": GRADES, "price": 0.7}
                ),
                "p": _some(fee=FEE),
            }
            | {name: st.just({"formula": formula}) for name, formula in FORMULAS.items()}
        ),
        "rules": st.lists(st.sampled_from(RULES), max_size=2, unique=True),
        "one_hot": st.just([["p", "q"]]),
    },
    optional={"max_edits": st.integers(1, 3)},
).map(_declare_bounds)


def distances(row, schema, norm):
    """Per row of GRID, its distance from `row`, or infinity if the schema forbids the edit."""
    allowed, changes, edits = np.ones(len(GRID), bool), [], 0
    for rule in schema["rules"]:
        holds = _evaluate_rule(rule, row)
        allowed &= holds | ~holds[row.name]
    for name in GRID:
        own = schema["features"].get(name, {})
        shift, toggled = _shift(row, name)
        edited = (shift != 0) | toggled
        allowed &= ~edited | _may_change(row, name, own, shift, toggled)
        edits += edited * (name not in FORMULAS)
        changes.append(_size(name, own, shift, toggled, norm))
    allowed &= edits <= schema.get("max_edits", np.inf)
    return np.where(allowed, np.linalg.norm(changes, NORMS[norm], axis=0), np.inf)


def _evaluate_rule(rule, row):
    """pandas' nullable types have three-valued logic, and only a false rule is violated."""
    table = GRID.assign(**row.add_prefix("old_")).astype({"c": "Float64", "old_c": "Float64"})
    rule = re.sub(r"old\((\w+)\)", r"old_\1", rule)
    return table.eval(rule, engine="python").fillna(True).to_numpy(bool)


def _shift(row, name):
    if name == "job":
        return (GRID[name] != row[name]).to_numpy(float), np.zeros(len(GRID), bool)
    values = GRID[name].map(GRADES.index) if name == "grade" else GRID[name]
    shift = (values - values[row.name]).fillna(0).to_numpy(float)
    return shift, (values.isna() != pd.isna(row[name])).to_numpy()


def _may_change(row, name, own, shift, toggled):
    allowed = np.full(len(GRID), own.get("mutable", True)) & (~toggled | own.get("blank", True))
    allowed &= np.sign(shift) != {"up": -1, "down": 1}.get(own.get("direction"))
    limit = own.get("max_change", np.inf)
    down, up = np.broadcast_to(np.nan_to_num(row[name] / 2) if limit == "50%" else limit, 2)
    allowed &= (-down <= shift) & (shift <= up)
    if row[name] in own.get("transitions", {}):
        allowed &= GRID[name].isin(own["transitions"][row[name]]).to_numpy()
    return allowed


def _size(name, own, shift, toggled, norm):
    if norm == "cost":
        down, up = np.broadcast_to(own.get("price", 0), 2)
        return own.get("fee", 0) * ((shift != 0) | toggled) + np.maximum(up * shift, -down * shift)
    span = {"job": 1, "grade": 2}.get(name) or GRID[name].max() - GRID[name].min()
    return (np.abs(shift) / span + toggled) * own.get("cost", 1)
