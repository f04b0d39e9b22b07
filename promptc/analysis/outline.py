"""A prompt as one readable text, which knows the segment and the cache level of each character."""

from bisect import bisect_right

from promptc.artifact.model import Artifact
from promptc.program.listing import listing


class Outline:
    """Where segments part leaves no trace in the text, so a new lifetime is not an edit to it."""

    def __init__(self, artifact: Artifact) -> None:
        # For each segment, the offsets between which its listing stands.
        self.starts: list[int] = []
        self.ends: list[int] = []
        self._closing_lengths: list[int] = []
        pieces, length, role = [], 0, None
        # The first segment of the conversation proper.
        self._turns = len(artifact.segments)
        for index, segment in enumerate(artifact.segments):
            role = segment.opens or role
            lead = "{% history %}\n" * (index == artifact.history)
            lead += f"{{% {role} %}}\n" if segment.opens else ""
            text = listing(segment.content)
            tail = f"\n{{% end{role} %}}\n" if segment.closes else ""
            if role != "system" and not (role is None and "{% system %}" in text):
                self._turns = min(self._turns, index)
            role = None if segment.closes else role
            self.starts.append(length + len(lead))
            self.ends.append(self.starts[-1] + len(text))
            self._closing_lengths.append(len(tail))
            pieces += [lead, text, tail]
            length = self.ends[-1] + len(tail)
        pieces.append("{% history %}\n" * (artifact.history == len(artifact.segments)))
        self.text = "".join(pieces).removesuffix("\n") + "\n"

    def position(self, offset: int) -> tuple[int, int]:
        """The segment that holds a character, or is next to its role tag, and the offset in it."""
        segment = max(0, bisect_right(self.starts, offset) - 1)
        if offset >= self.end_of(segment) and segment + 1 < len(self.starts):
            return segment + 1, 0
        return segment, max(0, min(offset, self.ends[segment] - 1) - self.starts[segment])

    def end_of(self, segment: int) -> int:
        """The first offset at which new text would leave this segment and all before it alone."""
        if segment < 0:
            return 0
        return self.ends[segment] + self._closing_lengths[segment]

    def level(self, segment: int) -> str:
        return "tools" if segment < 0 else "system" if segment < self._turns else "messages"
