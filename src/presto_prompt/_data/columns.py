"""Decide which columns are inputs and which hold the answers."""

from dataclasses import dataclass, field, replace

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._errors import InputError
from presto_prompt._messages import estimate_tokens
from presto_prompt._prompt.marks import SingleBraced

_ROWS_SAMPLED = 100
_SENTENCE_TOKENS = 8


@dataclass(frozen=True)
class Roles:
    """`outputs` is the answer column, then any that hold further accepted answers."""

    inputs: list[str]
    outputs: list[str]
    notes: str | None
    group: str | None
    warnings: list[str] = field(default_factory=list)

    @property
    def used(self) -> list[str]:
        return [*self.inputs, *self.outputs, *filter(None, (self.notes, self.group))]


def choose_columns(table: Table, asked: Asked, labelled: bool) -> Roles:
    notes = asked.notes and _find(asked.notes, table, "--notes")
    group = asked.group and _find(asked.group, table, "--group")
    output = _find(asked.output, table, "--output") if asked.output else table.answer_column
    given = Roles([], [output] if output else [], notes, group)
    if asked.inputs:
        inputs = [_find(name, table, "--input") for name in asked.inputs]
        return _complete(table, given, inputs, labelled)
    named = [name for name in asked.placeholders if _is_column(name, table)]
    if inputs := [name for name in named if not isinstance(name, SingleBraced)]:
        return _complete(table, given, inputs, labelled)
    # Single braces may only show the form of a reply, as in "Answer with {team}". So they choose
    # the inputs only if one of them is an input anyway, or if nothing else decides.
    named = [str(name) for name in named if name != notes and not names.is_private(name)]
    try:
        guess = _complete(table, given, [], labelled)
    except InputError:
        answers = given.outputs or [name for name in named if names.is_output(name)]
        if not (inputs := [name for name in named if name not in answers]):
            raise
        return _complete(table, given, inputs, labelled)
    if not set(named) & set(guess.inputs):
        return guess
    inputs = [name for name in named if name not in guess.outputs] + guess.inputs
    return _complete(table, replace(given, outputs=guess.outputs[:1]), inputs, labelled)


def _complete(table: Table, given: Roles, inputs: list[str], labelled: bool) -> Roles:
    """Guess the inputs and the answers where they are not given."""
    inputs = list(dict.fromkeys(inputs))
    notes, group = given.notes, given.group
    for flag, name, taken in (("--notes", notes, inputs), ("--group", group, [])):
        if name and name in given.outputs + taken:
            role = "hold the answers" if name in given.outputs else "be an input"
            raise InputError(f"{name!r} cannot both {role} and serve {flag}. Name another column.")
    columns = [name for name in table.columns if name not in (notes, group, *table.withheld)]
    if given.outputs:
        outputs = _with_numbered(given.outputs[0], columns, [*inputs, *table.companions])
    else:
        outputs = _usual_outputs([name for name in columns if name not in inputs], table)
    _refuse_leaks(table, inputs, outputs)
    free = [name for name in columns if name not in outputs and not names.is_private(name)]
    is_guess = not inputs
    inputs = inputs or _guess_inputs(free, outputs, table, labelled)
    if labelled and not outputs:
        outputs = [name for name in free if name not in inputs and not names.is_bookkeeping(name)]
        if len(outputs) != 1 or names.is_input(outputs[0]) or names.is_companion(outputs[0]):
            raise _doubt(
                "which column holds the answers",
                table,
                "Name it with --output COL, or grade without labels using --judge",
            )
    roles = Roles(inputs, outputs, notes, group)
    if is_guess and group and (names.is_input(group) or names.is_companion(group)):
        roles.warnings.append(
            f"{group!r} only groups the rows. If the model should see it too, "
            "name each input with --input."
        )
    if is_guess:
        _check_leftovers(table, roles)
    return roles


def _refuse_leaks(table: Table, inputs: list[str], outputs: list[str]) -> None:
    """A field from inside the answers' column is a label too, unless --output names another."""
    sources = [table.holders.get(name, name) for name in inputs]
    leaked = [
        name
        for name, source in zip(inputs, sources, strict=True)
        if name in outputs
        or source in outputs
        or names.is_private(name)
        or (not outputs and name != source and names.is_output(source))
    ]
    if leaked:
        raise InputError(
            f"{quoted(leaked)} cannot be an input: the answers and the columns that start with __ "
            "never reach the model. Take it out of --input and the prompt's placeholders."
        )


def _check_leftovers(table: Table, roles: Roles) -> None:
    """A column of sentences may well be an input, so leaving it out is the user's decision."""
    sample = [cells for _, cells in table.rows[:_ROWS_SAMPLED]]
    leftovers = [
        name
        for name in table.columns
        if name not in (*roles.used, *table.withheld) and not names.is_bookkeeping(name)
    ]
    for name in leftovers:
        if sum(_is_sentence(cells.get(name)) for cells in sample) > len(sample) / 2:
            raise _doubt(
                f"whether the model should see {quoted([name])} as well as {quoted(roles.inputs)}",
                table,
                "Name each input with --input COL",
            )
    if leftovers:
        roles.warnings.append(
            f"The model sees {quoted(roles.inputs)} but not {quoted(leftovers)}. "
            "To change that, name each input with --input."
        )


def _is_sentence(cell: object) -> bool:
    if not isinstance(cell, str):
        return False
    text = cell.strip()
    return estimate_tokens(text) >= _SENTENCE_TOKENS and (" " in text or not text.isascii())


def _is_column(name: str, table: Table) -> bool:
    """A field that only one column's objects have becomes a column when it is named."""
    if name in table.columns or nested.lift(table, name, name):
        return True
    paths = [] if isinstance(name, SingleBraced) else nested.paths_to(table, name)
    return len(paths) == 1 and nested.lift(table, paths[0], name)


def _find(name: str, table: Table, flag: str) -> str:
    alike = [column for column in table.columns if column.casefold() == name.strip().casefold()]
    if name not in alike and len(alike) == 1:
        return alike[0]
    if not _is_column(name, table):
        raise InputError(f"there is no column {name!r}. Pass one of {_choices(table)} to {flag}.")
    return name


def _choices(table: Table) -> str:
    """The columns, then the fields inside them."""
    paths = [f"{name}.{key}" for name in table.columns for key in nested.fields_of(table, name)]
    return quoted(table.columns + paths)


def _with_numbered(output: str, columns: list[str], inputs: list[str]) -> list[str]:
    """`answer` brings `answer2` along, as it does when it is guessed."""
    if not names.is_output(output):
        return [output]
    return [output] + [
        name
        for name in columns
        if name not in inputs
        and names.plain(name) not in (names.plain(output), names.unnumbered(name))
        and names.unnumbered(name) == names.unnumbered(output)
    ]


def _usual_outputs(free: list[str], table: Table) -> list[str]:
    if expected := [name for name in free if names.is_promptfoo_expected(name)]:
        return expected
    usual = [name for name in free if names.is_output(name) and not names.is_private(name)]
    if usual and len(_with_numbered(usual[0], usual, [])) < len(usual):
        raise _doubt(
            f"which of {quoted(usual)} holds the answers", table, "Name it with --output COL"
        )
    return usual


def _guess_inputs(free: list[str], outputs: list[str], table: Table, labelled: bool) -> list[str]:
    if free and outputs and names.is_promptfoo_expected(outputs[0]):
        return free
    companions = [name for name in free if names.is_companion(name) or name in table.companions]
    if set(table.input_columns) & set(free):
        return [name for name in free if name in table.input_columns or name in companions]
    usual = [name for name in free if names.is_input(name) or name in companions]
    main = [name for name in usual if names.is_input(name)]
    rest = [name for name in free if not names.is_bookkeeping(name)]
    if len(main) > 1:
        main = [name for name in main if name in rest]
        usual = [name for name in usual if name in rest]
    if len(main) == 1:
        return usual
    if not main and (outputs or not labelled):
        others = [name for name in rest if name not in usual]
        if table.companions and len(others) == 1:
            return others + usual
        if len(usual) > 1:
            return usual
        if len(rest) == 1:
            return rest
    remedy = "Name each with --input COL" + (
        "" if outputs else ", and the answers with --output COL"
    )
    raise _doubt("which columns the model should see", table, remedy)


def _doubt(question: str, table: Table, remedy: str) -> InputError:
    if table.may_lack_header:
        remedy += ". If the first row is an example, name columns by place: --input 'column 1'"
    return InputError(f"it is not clear {question}. The columns are {_choices(table)}. {remedy}.")
