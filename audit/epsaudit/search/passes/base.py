"""What a pass is."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from epsaudit.search import config
from epsaudit.search.state import Search


class Pass(ABC):
    """One way to spend calls. A pass keeps its own place between rounds, and all else is in `search`."""

    # Its key in `config.SHARES`, and the name by which it is switched off.
    name: ClassVar[str]
    # Whether calls beyond its share are free, because it spends them only on a likely verdict.
    may_overspend: ClassVar[bool] = False

    def __init__(self, search: Search) -> None:
        self.search, self.candidates = search, search.candidates
        self._credit = 0.0

    @property
    def share(self) -> float:
        """Its share of a round."""
        return config.SHARES[self.name][self.search.stop_early]

    def take_turn(self, round_calls: float) -> None:
        """Spend this pass's share of a round. What it overspends comes off its next turns."""
        search = self.search
        share = self.share * round_calls
        # Unused calls are kept for one round only, so that a pass which was idle cannot take over later.
        self._credit = min(self._credit, share) + share
        if self._credit >= 0 and search.calls_left > 0:
            before = search.calls
            self.run(min(self._credit, search.calls_left))
            self._credit -= min(search.calls - before, self._credit if self.may_overspend else math.inf)

    @abstractmethod
    def run(self, calls: float) -> None:
        """Spend about so many calls, or fewer if there is nothing to do."""
