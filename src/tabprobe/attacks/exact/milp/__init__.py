"""Mixed-integer programs on HiGHS, for the constraints that the faster solvers leave out."""
