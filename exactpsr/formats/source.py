"""What every reader of a model is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from exactpsr.builders.numbers.rows import RowPolicy
from exactpsr.model.system import LinearSystem


@dataclass(frozen=True)
class Source:
    """A file's content, with the user's options for reading it."""

    content: bytes
    name: str
    # Decides what each decimal stands for, as 0.333333 for 1/3, and checks that each row sums to 1.
    policy: RowPolicy
    # From --set. A reader that needs some of them to build the model adds their names to `used`.
    values: Mapping[str, object] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    # The candidate of `verify` may hold floats, or be a PSR whose probabilities do not sum to 1.
    is_candidate: bool = False

    @property
    def text(self) -> str:
        """The content as UTF-8, with every kind of line end made a newline."""
        return self.content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")

    def judged(self, build: Callable[["Source"], LinearSystem]) -> LinearSystem:
        """The system that `build` makes of this source, with the policy's judgement of its numbers.

        That is a note on any that were adjusted, and their precision if they look rounded. A late row can
        change what an earlier decimal stands for, so `build` may be called again with a fresh policy.
        """
        return self.policy.read(lambda policy: build(replace(self, policy=policy)))
