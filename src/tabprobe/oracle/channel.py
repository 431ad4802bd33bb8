"""The oracle's side that faces the model. Attacks have no business here."""

from tabprobe.base.compiled import compiled
from tabprobe.base.hooks import call_hook
from tabprobe.base.struct import Struct
from tabprobe.models.backends.queries import Queries
from tabprobe.models.backends.readout import Readout


class Channel(Struct):
    """Sends rows to a model that it knows only by two addresses.

    Attributes:
        queries: The rows and their answers.
        hook: The address of a Responder's function.
        engine: The address of that Responder's compiled model, or 0.
        confirmations: How often a fooling answer must repeat to be believed.
        readout: How the model's outputs become scores, while an attack may see those.
    """

    queries: Queries
    hook: int
    engine: int
    confirmations: int
    readout: Readout = Readout()

    @compiled
    def send(self, count: int, first_id: int) -> None:
        """Have the first `count` rows answered. `first_id` is the number of earlier queries."""
        self.queries.count, self.queries.first_id = count, first_id
        call_hook(self.hook, self.engine, self.queries)
