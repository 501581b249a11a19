"""The sizes past which data is refused."""

from presto_prompt._errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_YAML_BYTES = 64 * 2**20
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
MAX_JSON_OBJECTS = 4_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_NESTING = 64

CELL_TOO_LONG = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it."
NESTED_TOO_DEEPLY = f"values are nested past the limit of {MAX_NESTING} levels. Flatten them."


class LimitError(InputError):
    """Refuses the whole file, where another fault would only set a row aside."""


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise LimitError(
            f"the data is over the limit of {limit:,} {unit}. "
            "Save a sample of it: a few thousand rows are plenty."
        )


def check_unpacked(size: int) -> None:
    check_size(size, MAX_UNPACKED_BYTES, "bytes once unpacked")
