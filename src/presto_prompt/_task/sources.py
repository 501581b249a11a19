"""Where a run's candidates come from, as its settings and its method decide."""

from dataclasses import dataclass

from presto_prompt._errors import InputError
from presto_prompt._search.methods import method_class
from presto_prompt._settings.models import model_of, provider_of
from presto_prompt._settings.settings import Optimize, Pooling

GROWTH = {
    "views": "more from the views that pay",
    "rewrites": "a guide drafted from your rows, and a rewrite of any words that may change",
    "repairs": "revisions from the leader's mistakes",
    "format": "the answer's format",
    "examples": "worked examples from your rows",
}
_SPARE_SETS = 2
WRITTEN = frozenset({"views", "rewrites", "repairs"})
"""The kinds that need a writer. From a small white box they add minutes, and no clear gain."""


@dataclass(frozen=True)
class Sources:
    writes_with: str | None  # set if the method writes its own candidates
    builds: bool  # whether a white box is loaded
    proposes: bool
    reads_exemplars: bool
    grow: tuple[str, ...]  # the kinds of candidate that may be added

    @property
    def drafts(self) -> bool:
        return self.proposes and "rewrites" in self.grow

    @property
    def revises(self) -> bool:
        return self.proposes and "repairs" in self.grow

    @property
    def practises(self) -> bool:
        """Whether the leader is run on further rows, to learn from its mistakes."""
        return self.revises or "examples" in self.grow


def choose_sources(settings: Optimize) -> Sources:
    """Any target but a local one proposes for itself, and so does one with no other source.

    A proposer replaces the default white box.
    """
    if settings.runtime and settings.turns is False:
        raise InputError(
            "--runtime sends examples as chat turns, which --no-turns forbids. Leave out one."
        )
    if trims(settings):
        return _for_trimming(settings)
    if settings.program is not None:
        is_given = settings.whitebox in (None, "none") and settings.candidates is not None
        proposes = settings.proposer is not None or not is_given
        kinds = _kinds(settings, proposes, proposes) - {"views"}
        _check_learning_flags(settings, kinds, proposes)
        return Sources(None, False, proposes, proposes, tuple(sorted(kinds)))
    writes_with = method_class(settings.method).writes_with
    method = f"--method {getattr(settings.method, '__name__', settings.method)}"
    builds = settings.pool is None and settings.whitebox not in (None, "none")
    has_source = builds or settings.pool is not None or settings.candidates is not None
    if writes_with is None:
        proposes = settings.proposer is not None or not has_source
        proposes |= _writes_for_itself(settings)
        builds &= not (proposes and settings.whitebox == "auto")
    else:
        proposes = writes_with == "proposer"
        builds &= not proposes
    if writes_with is not None and settings.pool is not None:
        raise InputError(
            f"{method} writes its own instructions, and cannot search a pool. "
            "Leave out --pool, or choose a method that searches one, such as auto."
        )
    if writes_with == "whitebox" and not builds:
        raise InputError(
            f"{method} writes its instructions with a white box. "
            "Leave out --whitebox none, or choose a method that needs none, such as ape."
        )
    for name in ("proposer", "proposer_base_url", "proposer_api_key_env", "proposer_price"):
        if not proposes and getattr(settings, name) is not None:
            remedy = "choose another method" if writes_with else "name one with --proposer"
            raise InputError(
                f"{method} uses no proposer. Leave out --{name.replace('_', '-')}, or {remedy}."
            )
    reads_exemplars = writes_with == "proposer" or (
        (builds or proposes) and settings.view_name != "reasoning"
    )
    grows = settings.method == "auto" and (builds or proposes or settings.pool is not None)
    kinds = _kinds(settings, grows, proposes)
    _check_learning_flags(settings, kinds, proposes)
    return Sources(writes_with, builds, proposes, reads_exemplars, tuple(sorted(kinds)))


def spare_sets(settings: Pooling) -> int:
    """The further sets of exemplars. The paper has none, but their choice can decide a pool."""
    return _SPARE_SETS if settings.view_name == "default" else 0


def trims(settings: Optimize) -> bool:
    """With --baseline-target the saving is in the model, so the search seeks the best prompt."""
    return settings.goal == "cheaper" and settings.baseline_target is None


def _for_trimming(settings: Optimize) -> Sources:
    """Deleting needs no model. An endpoint or a named proposer also condenses, and drafts a guide
    for any cheaper targets."""
    is_default = settings.method == "auto" and settings.whitebox in ("auto", "none", None)
    unused = (
        settings.pool or settings.options or (settings.grow and not settings.has_several_targets)
    )
    if unused or not is_default:
        raise InputError(
            "--goal cheaper has its own search, which only shortens your prompt. Leave out "
            "--method, --option, --whitebox, --pool and --grow."
        )
    if settings.prompt is None and settings.from_run is None:
        raise InputError("--goal cheaper needs a prompt to shorten. Give --prompt-file.")
    proposes = (
        settings.proposer is not None or provider_of(model_of(settings, "target")) is not None
    )
    grow = tuple(sorted(_kinds(settings, settings.has_several_targets, proposes) - {"repairs"}))
    return Sources(None, False, proposes, proposes, grow)


def _writes_for_itself(settings: Optimize) -> bool:
    pool_flags = ("pool", "pool_size", "view", "dimension", "soft_tokens")
    wants_pool = any(getattr(settings, name) is not None for name in pool_flags)
    is_default = settings.method == "auto" and settings.whitebox == "auto" and not wants_pool
    target = model_of(settings, "target")
    return is_default and target is not None and not str(target.model).startswith("hf:")


def _check_learning_flags(settings: Optimize, kinds: frozenset[str], proposes: bool) -> None:
    for name in ("guidance", "notes"):
        if getattr(settings, name) is not None and not (
            proposes and kinds & {"rewrites", "repairs"}
        ):
            raise InputError(
                f"--{name} is for the model that drafts and repairs the prompt, and this run has "
                "none. Name a --proposer, with --method auto and the default --grow, or leave "
                "it out."
            )


def _kinds(settings: Optimize, grows: bool, proposes: bool) -> frozenset[str]:
    if settings.grow is None:
        kinds = {kind for kind in GROWTH if grows and (proposes or kind not in WRITTEN)}
        if not settings.reasoning:
            kinds.discard("views")
    else:
        named = settings.grow.split(",") if isinstance(settings.grow, str) else settings.grow
        kinds = {str(name).strip() for name in named} - {"none"}
    if "all" in kinds:
        kinds = kinds - {"all"} | set(GROWTH)
    if unknown := sorted(kinds - set(GROWTH)):
        raise InputError(
            f"There is no --grow {unknown[0]}. Use none, all, or any of {','.join(GROWTH)}."
        )
    if kinds and not grows:
        raise InputError(
            "--grow needs --method auto, and a white box, a proposer or a --pool. Leave it out."
        )
    # An opener of a chain of thought has no output of its own to shape.
    return frozenset(kinds & {"views"} if settings.reasoning else kinds)
