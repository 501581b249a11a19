"""The study's models by name. A target lasts one session, but local weights stay loaded."""

from typing import TYPE_CHECKING

from presto_prompt._bench.paper.study import Study
from presto_prompt._errors import InputError
from presto_prompt._run.task import provider_of
from presto_prompt._targets.base import Target
from presto_prompt._targets.resolve import make_target

if TYPE_CHECKING:
    from presto_prompt._engine.model import LocalModel


class StudyModels:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._in_use: dict[str, LocalModel] = {}  # By role. Weights go when nothing holds them.

    def target(self, name: str) -> Target:
        return self._make(name, "target")

    def proposer(self, target: str) -> Target:
        """The target itself, unless another is named."""
        return self._make(self._study.proposer or target, "proposer")

    def whitebox(self, name: str) -> "LocalModel":
        from presto_prompt._engine.model import open_model
        from presto_prompt._pool.whitebox import require_causal

        self._in_use["whitebox"] = model = require_causal(open_model(name))
        return model

    def _make(self, name: str, role: str) -> Target:
        """The address, the key and the price are the first endpoint's, and its provider's."""
        study, flags = self._study, self._study.scoring
        remote = (n for n in (*study.targets, study.proposer) if n and not n.startswith("hf:"))
        first = next(remote, name)
        beside = provider_of(name) == provider_of(first) and (
            name == first or not name.startswith("hf:")
        )

        def make(price: tuple[float, float] | None) -> Target:
            return make_target(
                name,
                base_url=flags.base_url if beside else None,
                api_key_env=flags.api_key_env if beside else None,
                params=flags.params if role == "target" else None,
                price=price,
                timeout=flags.timeout,
            )

        model = make(flags.price if name == first else None)
        if beside and model.price(1, 1) is None:
            model = make(flags.price)
        if flags.max_cost is not None and model.price(1, 1) is None:
            raise InputError(
                f"--max-cost needs a price, and that of {model.name} is unknown. Give it with "
                "--price IN,OUT (dollars per million tokens), or cap with --max-calls instead."
            )
        model.concurrency = flags.concurrency or model.concurrency
        if model.local is not None:
            self._in_use[role] = model.local
        return model


def default_whitebox(target: str) -> str:
    """As in `optimize`: a local causal target, else one that suits the hardware."""
    from presto_prompt._engine.model import open_model
    from presto_prompt._run.pooling import open_whitebox
    from presto_prompt._run.settings import Pooling

    local = open_model(target.removeprefix("hf:")) if target.startswith("hf:") else None
    return open_whitebox(Pooling(None), local).name


def describe(model: "LocalModel | None") -> str:
    if model is None:
        return "not local, size unknown"
    size = model.parameters
    count = f"{size / 1e9:.1f}B" if size >= 1e9 else f"{size / 1e6:.3g}M"
    dtype = str(model.dtype).removeprefix("torch.")
    return f"{count} parameters, {dtype} on {model.device.type}"
