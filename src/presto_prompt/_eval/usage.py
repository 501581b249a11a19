"""What calls to models take, whether measured or expected."""

from dataclasses import dataclass

from presto_prompt._models.base import Reply


@dataclass(frozen=True)
class Usage:
    """`cost` is in dollars, and None once any part of it has no known price."""

    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cost: float | None = 0.0
    seconds: float = 0

    @classmethod
    def of(cls, reply: Reply) -> "Usage":
        return cls(1, reply.input_tokens, reply.output_tokens, reply.cost)

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
            self.seconds + other.seconds,
        )

    def __mul__(self, times: float) -> "Usage":
        if not times:
            return Usage()
        return Usage(
            times * self.calls,
            times * self.input_tokens,
            times * self.output_tokens,
            None if self.cost is None else times * self.cost,
            times * self.seconds,
        )
