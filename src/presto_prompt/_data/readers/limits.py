"""The sizes past which data is refused."""

from presto_prompt._errors import InputError

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_ALIASED_BYTES = 64 * 2**20
MAX_ROWS = 2_000_000
MAX_SHEET_CELLS = 20_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_NESTING = 64

CELL_TOO_LONG = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it."
NESTED_TOO_DEEPLY = f"values are nested past the limit of {MAX_NESTING} levels. Flatten them."


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"the data is over the limit of {limit:,} {unit}. "
            "Save a sample of it: a few thousand rows are plenty."
        )
