"""On a window that no chat fills, history is cut because that pays, and an agent keeps what it works with."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from budgetui import allocate
from budgetui.context.allocator import explain
from budgetui.context.messages.form import WORKING_SET_HEADING
from budgetui.context.messages.reading import read
from budgetui.context.request import parse_request
from tests.context.making import assistant, filler, item, small_talk, user

SONNET, FABLE = "claude-sonnet-4-6", "claude-fable-5-1"
TASK = "Move the invoices to the new schema. Amounts stay integers. Stop before pushing."
RELEASED = json.loads((Path(__file__).parents[1] / "released/version_2/profiles/medium.json").read_text())


def code(name, lines=60):
    return [f"    total_{name}_{n} = add(total_{name}_{n - 1}, rows[{n}])" for n in range(lines)]


def listing(lines, first=1):
    return "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, first))


def step(n, result, tool="read", **arguments):
    call = {"type": "tool_use", "id": f"t{n}", "name": tool, "input": arguments or {"path": f"src/m{n}.py"}}
    return [assistant([call]), user([{"type": "tool_result", "tool_use_id": f"t{n}", "content": result}])]


def reading(steps, start=0):
    return [message for n in range(start, start + steps) for message in step(n, listing(code(f"m{n}")))]


def fitted(chat, model=SONNET, **request):
    return allocate(model=model, messages=chat, **request)


def text(result):
    return "\n".join(message.text for message in read(result.messages).messages)


def cuts(chat, **request):
    sent = [fitted(chat[:end], **request).messages for end in range(1, len(chat) + 1, 2)]
    return [n for n, (a, b) in enumerate(pairwise(sent), 1) if b[: len(a)] != a]


def test_each_sensitivity_cuts_an_agents_run_seldom_and_the_higher_ones_sooner():
    chat = [user(TASK), *reading(90)]
    low, medium, high = (cuts(chat, profile=name) for name in ("low", "medium", "high"))
    assert high[0] < medium[0] < low[0]
    assert len(low) <= len(medium) <= len(high) < 9


@pytest.mark.parametrize(("profile", "worth_it"), [({}, True), ({"history_tokens": None}, False)])
def test_a_cut_that_pays_is_worth_it_in_a_small_part_of_a_large_window(profile, worth_it):
    request = {"model": SONNET, "messages": [user(TASK), *reading(60)], "window": 10**6, "profile": profile}
    assert explain(parse_request(request)).advice.worth_it is worth_it


def test_a_cut_waits_longer_where_the_cache_is_cheaper_to_read():
    chat = [user(TASK), *reading(80)]
    assert (
        cuts(chat, model=FABLE, profile={"history_tokens": 60_000})[0]
        > cuts(chat, profile={"history_tokens": 45_000})[0] + 10
    )


def test_a_profile_that_an_earlier_release_saved_leaves_the_run_whole():
    chat = [user(TASK), *reading(60), *step(99, listing(code("m3")))]
    result = fitted(chat, profile=RELEASED)
    assert (result.messages, result.messages.origin.changed) == (chat, False)
    assert fitted(chat).messages.origin.changed


def test_a_cut_keeps_the_plan_the_file_in_use_the_commands_and_the_newest_steps():
    plans = [
        [{"content": "Convert the invoice table", "status": status}] for status in ("pending", "under way")
    ]
    command = 'pytest tests/billing -k "invoices and not slow" --maxfail 1'
    chat = [user(TASK), *step(100, "Saved.", "TodoWrite", todos=plans[0])]
    chat += step(101, listing(code("invoice", 40)), path="src/invoice.py") + step(
        102, "1 failed", "bash", run=command
    )
    chat += step(103, "Saved.", "TodoWrite", todos=plans[1])
    for n in range(8):
        chat += reading(6, 6 * n) + step(
            200 + n, "Done.", "edit", path="src/invoice.py", old=code("invoice")[n]
        )
    chat += reading(3, 60)
    result = fitted(chat)
    sent = text(result)
    assert result.used_tokens < 35_000 and code("m2")[30] not in sent
    assert all(each in sent for each in (TASK, command, "under way", *code("invoice", 40)))
    assert "pending" not in sent
    assert result.messages[-6:] == chat[-6:]


@pytest.mark.parametrize(
    ("action", "output"),
    [
        ("<read_file><path>m{n}.py</path></read_file>", "[read_file for 'm{n}.py'] Result:\n{code}"),
        ("Thought: look.\nAction: read\nAction Input: m{n}.py", "Observation: {code}"),
        ("Next.\n```bash\ncat m{n}.py\n```", "<returncode>0</returncode>\n<output>\n{code}</output>"),
        ('<tool_call>{{"name": "read", "file": "m{n}.py"}}</tool_call>', "{code}"),
        ("Now I will open m{n}.py", "{code}"),
    ],
)
@pytest.mark.parametrize("window", [None, 30_000])
def test_a_later_task_stays_when_tool_output_comes_back_as_user_messages(action, output, window):
    chat = [user("Write a haiku."), assistant("Done."), user(TASK)]
    for n in range(70):
        chat += [assistant(action.format(n=n)), user(output.format(n=n, code="\n".join(code(f"m{n}"))))]
    result = fitted(chat, window=window)
    assert result.used_tokens < 50_000 and user(TASK) in result.messages


@pytest.mark.parametrize(
    "answer",
    [
        "Now try way {n}.",
        "It fails:\nrows[{n}] = None\nrun(rows)\nstop()",
        "rows[{n}] = None\nrun(rows)\nstop()\nこれはなぜですか？",
    ],
)
def test_a_person_who_answers_code_is_no_tool(answer):
    chat = [user("Help me sort a list.")]
    for n in range(60):
        chat += [assistant("```python\n" + "\n".join(code(f"v{n}", 40)) + "\n```"), user(answer.format(n=n))]
    assert fitted(chat).messages == chat


def test_a_chat_between_people_stays_whole_far_longer_and_then_keeps_its_thread():
    talk = small_talk(601, sentences=40)
    assert fitted(talk[:201]).used_tokens > 60_000 and fitted(talk[:201]).messages == talk[:201]
    first_cut = next(r for end in range(201, 601, 2) if len((r := fitted(talk[:end])).messages) < end)
    assert len(first_cut.messages) > 30


@pytest.mark.parametrize("place", [0, 2])
def test_one_long_document_stays_whole_while_the_work_on_it_is_cut(place):
    document = user("".join(f"Clause {n} binds both parties. " for n in range(8000)))
    opening = [user("Hello."), assistant("Hello.")][:place]
    result = fitted([*opening, document, assistant("Read."), user(TASK), *reading(400)])
    assert document in result.messages and len(result.messages) < 400


def test_a_repeat_becomes_a_pointer_between_its_first_and_last_lines():
    lines = code("a")
    edited = ["import sums", *lines[:30], "    changed = True", *lines[31:]]
    chat = [user(TASK), *step(0, listing(lines)), *step(1, "Done.", "edit"), *step(2, listing(edited))]
    result = fitted(chat)
    assert result.messages[:-1] == chat[:-1]
    shown = result.messages[-1]["content"][0]["content"].split("\n")
    assert shown[2:7] == [
        f"     3→{lines[1]}",
        "[… 27 lines, the same as between these two lines in a result 2 steps back …]",
        f"    31→{lines[29]}",
        "    32→    changed = True",
        f"    33→{lines[31]}",
    ]
    assert result.decisions[-1].outcome == "compressed"


@pytest.mark.parametrize(
    "second",
    [
        pytest.param(step(1, listing(code("a")), path="a.py"), id="the same call at once"),
        pytest.param(step(1, listing([line.strip() for line in code("a")])), id="other white space"),
        pytest.param(
            step(1, "\n".join(f"{7 * n}\t{line}" for n, line in enumerate(code("a")))), id="numbers"
        ),
    ],
)
def test_text_that_is_wanted_or_differs_is_sent_again(second):
    chat = [user(TASK), *step(0, listing(code("a")), path="a.py"), *second]
    assert fitted(chat).messages == chat


@pytest.mark.parametrize("fed_back", [False, True], ids=["whole", "fed back"])
def test_what_a_pointer_stands_for_is_in_the_same_request_also_after_cuts(fed_back):
    chat, pointers, notes = [user(TASK)], 0, 0
    for n in range(90):
        name = f"m{n % 7 if n % 3 else n}"
        chat = [*chat, *step(n, listing(code(name)))]
        result = fitted(chat, profile={"history_tokens": 8000})
        lines = [line.partition("→")[2] or line for line in text(result).split("\n")]
        assert set(code(name)) <= set(lines)
        for at in (at for at, line in enumerate(lines) if "the same as between" in line):
            count, pointers = int(lines[at].split()[1]), pointers + 1
            assert any(
                lines[k] == lines[at - 1] and lines[k + count + 1] == lines[at + 1] for k in range(at - count)
            )
        notes += WORKING_SET_HEADING in text(result)
        chat = list(result.messages) if fed_back else chat
    assert pointers and notes


def test_documents_follow_a_history_that_can_be_cached_and_precede_a_single_question():
    page = [item("a", "Page 7 of the manual.")]
    short, long = small_talk(3), small_talk(31)
    assert fitted(short, items=page).messages == [user(page[0]["text"]), *short]
    assert fitted(long, items=page).messages == [*long[:-1], user(page[0]["text"]), long[-1]]
    assert fitted(long, items=page, profile=RELEASED).messages == [user(page[0]["text"]), *long]


def test_the_search_of_history_finds_more_with_more_room_and_brings_the_answer_beside_a_match():
    chat = [user("Hello.")]
    for n in range(400):
        topic = f"How was hiking trip {n}?" if n % 8 == 0 else filler(1, f"day{n}")
        chat += [assistant(topic), user(f"We reached summit{n}x. {filler(2, f'view{n}')}")]
    chat += [assistant("I see."), user("Where did my hiking take me?")]

    def found(window, **profile):
        profile |= {"fill_cap": 1, "output_reserve": 0, "history_search": 0.8, "history_method": "truncate"}
        sent = text(fitted(chat, model="gpt-4o", window=window, profile=profile))
        return sum(f"summit{n}x" in sent for n in range(0, 400, 8))

    assert found(5000, search_passages=12) <= 12 < 40 <= found(5000) and found(1200) < found(5000)
