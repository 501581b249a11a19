import pytest

from presto_prompt._errors import InputError
from presto_prompt._prompt.conversation import transcript
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.parsing import parse_prompt, placeholders

ROW = {"text": "card lost"}
LONG = "You route support tickets to a team. " * 10


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize(
    ("prompt", "rewrite", "rule", "baseline", "with_new"),
    [
        (None, False, "none", "", "NEW"),
        (" \n", False, "none", "", "NEW"),
        ("Route it.\n", False, "instruction", "Route it.\n", "NEW"),
        (LONG, False, "section", "", LONG + "\n\nNEW"),
        (LONG, True, "rewrite", LONG, "NEW"),
        ("{{text}}\nTeam:", False, "section", "", "NEW\n\n{{text}}\nTeam:"),
        ("{{text}}\r\nTeam:", False, "section", "", "NEW\r\n\r\n{{text}}\r\nTeam:"),
        ("A <optimize>b</optimize> {{ text }}", False, "marked", "b", "A NEW {{ text }}"),
        ("A<optimize>\n b\n</optimize>C", False, "marked", "b", "A\n NEW\nC"),
        ("A<optimize>\r\n\r\n</optimize>C", False, "marked", "", "A\r\nNEW\r\nC"),
        ("A <Optimise></Optimise>", False, "marked", "", "A NEW"),
    ],
)
def test_the_rule_decides_what_changes(prompt, rewrite, rule, baseline, with_new):
    template = parse_prompt(prompt, ["text"], rewrite=rewrite)
    assert (template.rule, template.main.original) == (rule, baseline)
    assert Prompt(template, "NEW").as_given() == with_new


@pytest.mark.parametrize(
    ("layout", "instruction", "expected"),
    [
        ("chat", "Go.", [("system", "Go."), ("user", "card lost")]),
        ("chat", "", [("user", "card lost")]),
        (
            "cued",
            "Go.",
            [("user", "Instruction: Go.\n\nInput: card lost"), ("assistant", "Output:")],
        ),
        ("cued", "", [("user", "Input: card lost"), ("assistant", "Output:")]),
        ("plain", "Go.", [("user", "Go.\n\nInput: card lost\nOutput:")]),
        ("plain", "", [("user", "Input: card lost\nOutput:")]),
    ],
)
def test_the_layout_adds_the_input(layout, instruction, expected):
    assert Prompt(parse_prompt(None, ["text"], layout=layout), instruction).render(ROW) == chat(
        *expected
    )


def test_several_columns_are_named_in_the_order_of_the_template():
    template = parse_prompt(None, ["a", "b c"])
    assert Prompt(template, "").open_messages() == chat(("user", "a: {{a}}\nb c: {{b c}}"))
    row = {"b c": "2", "a": "1"}
    assert Prompt(template, "").render(row) == chat(("user", "a: 1\nb c: 2"))


@pytest.mark.parametrize("layout", ["chat", "cued", "plain"])
def test_a_template_is_sent_as_written_in_any_layout(layout):
    literal = '{"a": {"b": 1}} {{"c": 2}} {{d: 3}} {{}} x^{{2}} {text} \\1 '
    template = parse_prompt(literal + '{"t":{{ text }}}', ["text"], layout=layout)
    assert Prompt(template, "").render(ROW) == chat(("user", literal + '{"t":card lost}'))
    assert Prompt(template, "").open_messages() == chat(("user", literal + '{"t":{{text}}}'))


def test_values_are_not_expanded_again():
    row = {"a": "{{b}} \\g<0>", "b": "{{a}}"}
    rendered = Prompt(parse_prompt("{{a}}|{{b}}", ["a", "b"]), "").render(row)
    assert rendered == chat(("user", "{{b}} \\g<0>|{{a}}"))


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ([("system", "S")], [("system", "NEW"), ("user", "card lost")]),
        ([("user", "U")], [("user", "NEW\n\ncard lost")]),
        (
            [("system", "S"), ("user", "<{{text}}>"), ("assistant", "{")],
            [("system", "S\n\nNEW"), ("user", "<card lost>"), ("assistant", "{")],
        ),
        (
            [("system", "S"), ("user", "q"), ("assistant", "a")],
            [("system", "S\n\nNEW"), ("user", "q"), ("assistant", "a"), ("user", "card lost")],
        ),
        (
            [("user", "q"), ("assistant", "a"), ("user", "{{text}}")],
            [("user", "q"), ("assistant", "a"), ("user", "NEW\n\ncard lost")],
        ),
        (
            [("system", "S"), ("user", "{{text}} <optimize>old</optimize>")],
            [("system", "S"), ("user", "card lost NEW")],
        ),
    ],
)
def test_chat_messages_keep_their_turns(given, sent):
    template = parse_prompt(chat(*given), ["text"], layout="cued")
    assert Prompt(template, "NEW").render(ROW) == chat(*sent)


def test_rewriting_chat_changes_the_system_message_and_not_the_callers_list():
    given = chat(("system", "S"), ("user", "{{text}}"))
    template = parse_prompt(given, ["text"], rewrite=True)
    assert Prompt(template, "NEW").as_given() == chat(("system", "NEW"), ("user", "{{text}}"))
    assert template.explanation.startswith("Message 1 may be rewritten")
    assert given[0]["content"] == "S"


@pytest.mark.parametrize(
    ("instruction", "objection"),
    [
        ("Read {{ a }} twice: {{a}}", None),
        ('{{a}} as {{"k": 1}}', None),
        ("{{a}}" + "x" * 25, None),
        ("{{a}}" + "x" * 26, "it has 31 characters, and --max-length is 30"),
        ("Read it.", "it loses the placeholder {{a}}"),
        ("{{a}} {{b}}", "it invents the placeholder {{b}}"),
        ("{{a}} {{other}}", "it invents the placeholder {{other}}"),
        ("{{a}} {{b", "it invents the placeholder {{b}}"),
        ("{{a}}</optimize>", "it holds <optimize> marks"),
    ],
)
def test_objections(instruction, objection):
    template = parse_prompt("{{a}} {{b}} <optimize>Use {{a}}</optimize>}}", ["a", "b"])
    assert template.objection(instruction, 30) == objection


def test_the_baseline_is_allowed_past_the_length_limit():
    assert parse_prompt(LONG, ["text"], rewrite=True).objection(LONG, 10) is None


@pytest.mark.parametrize(
    ("prompt", "rewrite", "message"),
    [
        ("{{txet}}", False, "Did you mean {{text}}"),
        ("{{Text}}", False, "Did you mean {{text}}"),
        ("{{text}} {{label}}", False, "has {{label}}, but the input columns are: text"),
        ("{{ text | upper }}", False, "filters are not run"),
        ("<optimize>a", False, "exactly one part"),
        ("</optimize>a<optimize>", False, "exactly one part"),
        ("<optimize>a</optimize>" * 2, False, "exactly one part"),
        (chat(("system", "<optimize>"), ("user", "</optimize>")), False, "same message"),
        ("<optimize>a</optimize>", True, "Remove the flag or the marks"),
        (None, True, "--rewrite needs a prompt"),
        ([], False, "no chat messages"),
    ],
)
def test_a_faulty_prompt_is_refused(prompt, rewrite, message):
    with pytest.raises(InputError, match=message):
        parse_prompt(prompt, ["text"], rewrite=rewrite)


def test_the_explanation_warns_of_likely_slips():
    assert "no placeholder for b, which is not sent" in parse_prompt("{{a}}", "ab").explanation
    assert "{a} is sent as written, so write {{a}}" in parse_prompt("{a} {{b}}", "ab").explanation


def test_single_braces_are_filled_and_stay_single_in_the_result():
    prompt = 'Ticket: {text}\nReply as {"team": {label}}'
    template = parse_prompt(prompt, ["text"])
    sent = 'NEW\n\nTicket: card lost\nReply as {"team": {label}}'
    assert Prompt(template, "NEW").render(ROW) == chat(("user", sent))
    assert Prompt(template, "NEW").as_given() == f"NEW\n\n{prompt}"
    assert "{{text}}" in Prompt(template, "").open_messages()[0]["content"]
    assert "filled in for {text}" in template.explanation


@pytest.mark.parametrize(
    ("instruction", "objection"),
    [("Read {text}", None), ("Read it", "loses"), ("Read {{text}}", "invents")],
)
def test_a_rewrite_keeps_single_braces(instruction, objection):
    found = parse_prompt("See {text}", ["text"], rewrite=True).objection(instruction, 99)
    assert found is None if objection is None else objection in found


@pytest.mark.parametrize(
    "logic",
    [
        "{% if text %}",
        "{%- for x in y -%}",
        "{# a note #}",
        "{{ other | upper }}",
        "{{ text | shout }}",
        "{{- text -}}",
        "{{ docs[0] }}",
        "{{ text ~ '!' }}",
        "{{ text or 'none' }}",
        "{{#each docs}}",
        '{{role "system"}}',
    ],
)
def test_template_logic_is_refused_by_name(logic):
    with pytest.raises(InputError, match="Line 2 of the prompt") as caught:
        parse_prompt(f"Route it.\n{logic}", ["text"])
    assert repr(logic) in str(caught.value)


@pytest.mark.parametrize("text", ["{{yes|no}}", '{{"text": 1}}', "{{text: 1}}", "50{%} {#id}"])
def test_text_that_only_resembles_logic_is_sent(text):
    assert Prompt(parse_prompt(text, ["text"]), text).render(ROW)[0]["content"] == text


TALK = (("user", "Hi"), ("assistant", "Yes?"), ("user", "{{text}} lost"))


@pytest.mark.parametrize(
    ("prompt", "layout", "sent"),
    [
        ("Go.", "chat", [("system", "Go."), *TALK]),
        (chat(("system", "Go."), ("user", "{{ text }}")), "chat", [("system", "Go."), *TALK]),
        (None, "cued", [*TALK[:2], ("user", "Input: {{text}} lost"), ("assistant", "Output:")]),
        (None, "plain", [("user", f"Input: {transcript(chat(*TALK))}\nOutput:")]),
        ("Rate: {{text}}", "chat", [("user", f"Rate: {transcript(chat(*TALK))}")]),
    ],
)
def test_a_conversation_is_sent_as_turns_unless_the_prompt_quotes_it(prompt, layout, sent):
    template = parse_prompt(prompt, ["text"], layout=layout)
    row = {"text": transcript(chat(*TALK))}
    assert Prompt.original(template).render(row, chat(*TALK)) == chat(*sent)


@pytest.mark.parametrize(("instruction", "system"), [("", "Own."), ("Go.", "Go.\n\nOwn.")])
def test_a_rows_own_system_message_follows_the_instruction(instruction, system):
    turns = tuple(chat(("system", "Own."), ("user", "Hi")))
    sent = Prompt(parse_prompt(None, ["text"]), instruction).render(
        {"text": transcript(turns)}, turns
    )
    assert sent == chat(("system", system), ("user", "Hi"))


def test_placeholders_are_listed_once_in_order():
    prompt = chat(("system", '{{ Ticket text }} {{"a": 1}}'), ("user", "{{पाठ}} {{Ticket text}}"))
    assert placeholders(prompt) == ["Ticket text", "पाठ"]
    assert placeholders(None) == []
