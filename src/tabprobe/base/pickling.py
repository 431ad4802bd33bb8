"""Pickling objects that hold a user's lambdas, closures or local classes."""

import pickle

import cloudpickle


class PicklesCode:
    """Makes plain `pickle` work on an object that holds code which no module exports."""

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
