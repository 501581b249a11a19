"""Say how to add a package that the slim install leaves out, wherever the work runs into it."""

from collections.abc import Iterator
from contextlib import contextmanager

from presto_prompt._errors import InputError

_LOCAL = (
    'pip install "torch>=2.11" "transformers>=5.17,<6"\n'
    "Only local models and neural searches need them. To do without, optimise an endpoint by the "
    "default method, or give --whitebox none."
)
REMEDIES = {
    "torch": _LOCAL,
    "transformers": _LOCAL,
    "huggingface_hub": _LOCAL,
    "pyarrow": 'pip install "pyarrow>=15"\nOr save the rows as CSV or JSON Lines.',
    "matplotlib": 'pip install "matplotlib>=3.8"',
}


@contextmanager
def explaining_missing_packages() -> Iterator[None]:
    try:
        yield
    except (ModuleNotFoundError, InputError) as error:
        # A --method is loaded by name, so its failure to import arrives inside an InputError.
        missing = error.__cause__ if isinstance(error, InputError) else error
        if not isinstance(missing, ModuleNotFoundError):
            raise
        package = str(missing.name).partition(".")[0]
        if package not in REMEDIES:
            raise
        raise InputError(
            f"This needs {package}, which the slim install leaves out. Run: {REMEDIES[package]}"
        ) from None
