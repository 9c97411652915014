"""The passes of the search. In each round every one gets a share of the calls, in this order."""

from epsaudit.search.passes.base import Pass
from epsaudit.search.passes.canaries import ManyCanaries
from epsaudit.search.passes.cliffs import Cliffs, LargeData
from epsaudit.search.passes.copies import Copies
from epsaudit.search.passes.leaders import Leaders
from epsaudit.search.passes.proposals import Amplify, InitialPairs, Mutate, Stretch
from epsaudit.search.passes.race import Race
from epsaudit.search.passes.suspects import Blatant, Suspects

__all__ = ["PASSES", "Pass"]

PASSES: tuple[type[Pass], ...] = (
    ManyCanaries,
    InitialPairs,
    Blatant,
    Copies,
    Amplify,
    Mutate,
    Stretch,
    Cliffs,
    LargeData,
    Blatant,
    Race,
    Suspects,
    Leaders,
)
