import pytest

from presto_prompt._whitebox.pool.recipe import Recipe
from presto_prompt._whitebox.pool.views import default_view
from presto_prompt._writers.cleaning import clean, form

SHOWN = ["model", "timing", "diamond", "a", "The parcel never arrived at my door."]
RULES = " ".join(f"If the ticket mentions {what}, say so." for what in ("money", "bugs", "boxes"))
LONG_LAST_ITEM = "Follow these.\n- Be brief\n- " + " ".join(f"word{n}" for n in range(30))


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("Translate to French", "Translate to French"),
        ("Add 1.5, e.g. to the model.", "Add 1.5, e.g. to the model."),
        ('Reply "yes" or "no"', 'Reply "yes" or "no"'),
        ('"Yes" or "no"', '"Yes" or "no"'),
        ("Is it plan A", "Is it plan A"),
        ("Translate the following word into French:", "Translate the following word into French:"),
        (RULES, RULES),
        (LONG_LAST_ITEM, LONG_LAST_ITEM),
        ('Sure! Here is one:\n\n"Sort the words."', "Sort the words."),
        ("**Instruction:** Sort the words.", "Sort the words."),
        ("```text\nSort the words.\n```", "Sort the words."),
        ("Sort the words. Then put them in the", "Sort the words."),
        ("Sort the words.\n\nInput: b a\nOutput: a b", "Sort the words."),
    ],
)
def test_what_can_be_used_is_kept_or_mended(written, mended):
    assert clean(written, SHOWN) == (mended, None)


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("...", "empty"),
        ("Input: b a\nOutput: a b", "empty"),
        ("Answer with the label, and", "cut off"),
        ("Say yes yes yes yes yes yes yes yes.", "looping"),
        (" ".join(f"word{n}" for n in range(30)), "cut off"),
        ("Find the word that is " * 3 + "long.", "looping"),
        ("Input the model, timing and diamond.", "echoing the examples"),
        ("Say that the parcel never arrived at my door.", "echoing the examples"),
    ],
)
def test_faults_are_named(written, fault):
    assert clean(written, SHOWN)[1] == fault


def test_what_the_users_own_prompt_does_is_no_fault():
    original = "Sort.\nInput: model timing diamond\nOutput: diamond model timing\nHere is the list:"
    rewrite = original.replace("Sort.", "Sort by name.")
    assert clean(rewrite, SHOWN, original) == (rewrite, None)


def test_form_ignores_stops_and_case_but_not_meaning():
    assert form("Say  “yes”, then stop.") == form('say "yes" then stop')
    assert len({form(text) for text in ("Give x+y.", "Give x-y.", "Add 1.5", "Add 15")}) == 4
    assert len({form(f"Join them with {mark}.") for mark in ('","', '";"', "'.'", ",!")}) == 4


def test_a_recipe_divides_its_soft_prompts_between_views_and_phrasings():
    first, second = (default_view([(word, "b")]) for word in "xy")
    recipe = Recipe("m", first, (), 11, other_views=(second,))
    assert recipe.shards() == [range(5), range(5, 11)]
    assert [recipe.view_of(shard) for shard in recipe.shards()] == [first, second]
    assert recipe.sources() == [0, 1, 2, 3, 0, 4, 5, 6, 7, 4, 5]
