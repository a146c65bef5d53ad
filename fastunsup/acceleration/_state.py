"""Whether stand-ins may use our code in this process, and what they have run."""

from collections import Counter
from dataclasses import dataclass, field

# A call's name, and why it ran on the original; None if it ran on our code.
Tally = Counter[tuple[str, str | None]]


@dataclass
class State:
    # None until `accelerate` is called. Stand-ins that arrive in pickles then use our code.
    active: bool | None = None
    excluded: frozenset[str] = frozenset()
    tally: Tally = field(default_factory=Counter)

    def objection(self, name: str) -> str | None:
        if self.active is False:
            return "acceleration was undone"
        return "it is excluded" if name in self.excluded else None

    def record(self, call: str, reason: str | None) -> None:
        """A count can be lost between threads: a lock could be left held in a forked child."""
        self.tally[call, reason] += 1


STATE = State()
