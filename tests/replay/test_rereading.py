"""A cut is billed for what the agent then has to read again, in every message format."""

import json
from decimal import Decimal

import pytest

from budgetui.context.messages.reading import JSON_FORMATS
from budgetui.context.profile import Profile
from budgetui.replay import rereading
from tests.replay.made import TASK, output
from tests.replay.test_playing import player

FORGETFUL = Profile(history_method="truncate", keep_working_set=False, skip_repeats=False, history_turns=2)
LINE = output(0).splitlines()[5]


def exchange(message_format, n, arguments):
    call = rereading._Call(f"call_{n}", "bash", arguments, output(n))
    if message_format == "text":
        command = f"Next:\n```bash\n{arguments['command']}\n```"
        return [{"role": "assistant", "content": command}, {"role": "user", "content": call.result}]
    return rereading._WRITERS[message_format]([call])


def played(message_format, needs):
    """Step 21 of 25 quotes `needs`."""
    task = (
        {"role": "user", "content": TASK} if message_format == "text" else message_format().user(TASK).source
    )
    commands = [needs if n == 20 else "ls" for n in range(24)]
    chat = [
        m for n, command in enumerate(commands) for m in exchange(message_format, n, {"command": command})
    ]
    return player({"model": "claude-sonnet-4-6", "messages": [task, *chat], "window": 16_000})


@pytest.mark.parametrize("message_format", [*JSON_FORMATS, "text"])
def test_a_line_that_was_cut_is_read_again_whole_and_stays(message_format):
    run = played(message_format, f"sed\n{LINE}")
    replay = run.under(FORGETFUL)
    assert [step.number for step in replay.steps if step.again] == [21]
    before, after = (run.replayed_request(step, FORGETFUL).messages for step in (21, 22))
    assert [LINE in message.text for message in after[len(before) :]] == [False, True, True, False]
    assert [message.position for message in after] == list(range(len(after)))


def test_a_name_is_only_searched_for_and_the_extra_request_is_billed_with_its_reply():
    run = played(JSON_FORMATS[-1], "grep handler_0_17")
    replay = run.under(FORGETFUL)
    again = replay.steps[20].again
    assert run.replayed_request(22, FORGETFUL).messages[-3].text == output(0).splitlines()[17]
    assert again.charge.read == replay.steps[20].fitted.charge.tokens
    tokens = again.charge.read * Decimal("0.3") + again.charge.written * Decimal("3.75") + 100 * 15
    assert replay.cost_reading_again == again.cost == tokens / 10**6
    assert replay.cost == sum(step.fitted.cost for step in replay.steps) + again.cost


@pytest.mark.parametrize("needs", ["grep something", "touch brand_new_file.py", output(19).splitlines()[0]])
def test_a_plain_word_new_text_and_what_is_in_view_are_not_read_again(needs):
    replay = played(JSON_FORMATS[-1], needs).under(FORGETFUL)
    assert replay.cuts and not replay.steps_missing and not replay.steps_reading_again


def test_a_line_with_quotes_is_found_in_an_earlier_calls_json():
    line = 'print("Totals are rounded once, at the end")'
    chat = [{"role": "user", "content": TASK}]
    for n in range(3):
        chat += exchange(JSON_FORMATS[-1], n, {"text": f"import os\n{line}"})
    assert line not in json.dumps(chat)
    replay = player({"model": "claude-sonnet-4-6", "messages": chat}).under(FORGETFUL)
    assert (replay.steps_using, replay.steps_seeing) == (2, 2)
