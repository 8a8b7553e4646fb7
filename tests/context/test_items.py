import sys

import pytest

from budgetui import AllocationError
from budgetui.context.ranking import cross_encoder
from budgetui.context.ranking.documents import Document
from budgetui.context.ranking.relevance import relevance
from tests.context.making import (
    assistant,
    decisions,
    filler,
    item,
    outcomes,
    prompt,
    run,
    slot,
    small_talk,
    system,
    use,
    user,
)


@pytest.mark.parametrize(
    ("question", "answer", "others"),
    [
        ("When are refunds paid?", "A refund is paid in a week.", ["When we ship varies.", "Fees are low."]),
        (
            "返金はいつですか",
            "返金は一週間以内に行います。",
            ["配送はいつも月曜日です。", "料金は無料です。"],
        ),
        ("退款需要多久", "退款将在一周内完成。", ["我们每周一发货。", "会员不需付费。"]),
        ("การคืนเงินใช้เวลากี่วัน", "เราคืนเงินภายในเจ็ดวัน", ["สินค้าส่งทุกวันจันทร์", "สมาชิกไม่เสียค่าธรรมเนียม"]),
        (
            "환불은 언제 되나요",
            "환불을 일주일 안에 처리합니다.",
            ["배송은 월요일입니다.", "회비는 무료입니다."],
        ),
        ("Когда будет возврат?", "Срок возврата — неделя.", ["Когда склад закрыт, мы ждём.", "Взносов нет."]),
        ("متى يتم الاسترداد", "نقوم باسترداد المبلغ خلال أسبوع.", ["الشحن يوم الاثنين.", "العضوية مجانية."]),
        ("Donde esta el almacen", "El almacén queda en Vigo.", ["El envío es gratis.", "La cuota es anual."]),
    ],
)
def test_the_answer_ranks_first_in_any_script(question, answer, others):
    items = [*(item(f"other{n}", text) for n, text in enumerate(others)), item("answer", answer)]
    result = run([user(question)], items=items, profile={"top_k": 1})
    assert result.allocation.messages == [user(answer), user(question)]
    assert "the profile keeps 1" in decisions(result)["other0"].reason


def test_compression_keeps_the_title_and_source_order_and_marks_gaps():
    first, second = "Dr. A. Okafor signed the lease.", "The lease ends in 2031."
    text = " ".join([filler(30), first, filler(30), second, filler(30)])
    result = run(
        [user("Who signed the lease, and when does it end?")], 52, items=[item("a", text, title="Office")]
    )
    sent = result.allocation.messages[0]["content"]
    assert sent == f"Office\n… {first} … {second} …"
    assert [text for text, kept in result.entries[-1].segments() if kept] == [first, second]
    assert outcomes(result) == {"a": "compressed"}
    assert result.lost(["Okafor  signed\nthe lease", "stayed weather"]) == ["stayed weather"]
    assert result.absent(["stayed weather", "never said"]) == ["never said"]
    assert use(result, "retrieval").overflowed


@pytest.mark.parametrize(
    ("question", "documents"),
    [
        (
            "Where was the director of Glass Harbour born?",
            [
                ("Glass Harbour", "Glass Harbour is a film whose director is Ines Varga."),
                ("Ines Varga", "Ines Varga grew up in Szeged."),
                *((f"Tom Hale{n}", f"Tom Hale{n} was born in town{n} long ago.") for n in range(8)),
            ],
        ),
        (
            "玻璃港湾的导演出生在哪里",
            [
                ("玻璃港湾", "玻璃港湾是导演林晓薇的电影。"),
                ("林晓薇", "林晓薇来自苏州。"),
                *((f"王{c}", f"王{c}出生于很久以前。") for c in "一二三四五六七八"),
            ],
        ),
    ],
)
def test_a_name_in_the_best_sentence_leads_to_the_second_step(question, documents):
    items = [item(str(n), text, title=title) for n, (title, text) in enumerate(documents)]
    result = run([user(question)], items=items[::-1], profile={"top_k": 2})
    assert {id_ for id_, outcome in outcomes(result).items() if outcome == "admitted"} == {"0", "1"}


def test_a_near_duplicate_goes_but_the_same_form_with_other_figures_stays():
    text = filler(12)
    items = [item("a", f"{text} Fee 40."), item("b", f"{text} Fee 40. Enjoy!"), item("c", f"{text} Fee 75.")]
    result = run([user("What is the fee?")], items=items)
    assert outcomes(result) == {"a": "admitted", "b": "rejected", "c": "admitted"}
    assert decisions(result)["b"].reason == "A near-duplicate of a."


def test_order_is_pinned_then_priority_then_score_and_limits_pass_pinned_by():
    items = [
        item("weak", "One.", score=0.1),
        item("good", "Two.", score=0.6),
        item("third", "Three.", score=0.5),
        item("urgent", "Four.", score=0.4, priority=1),
        item("pinned", "Five.", score=0, pinned=True),
    ]
    result = run([user("One?")], items=items, profile={"top_k": 2, "min_score": 0.3})
    assert result.allocation.messages[0] == user("Five.\n\nFour.\n\nTwo.")
    assert "lowest score kept" in decisions(result)["weak"].reason


@pytest.mark.parametrize(("compressible", "outcome"), [(True, "compressed"), (False, "truncated")])
def test_an_item_that_does_not_fit_does_not_block_a_smaller_one(compressible, outcome):
    items = [item("big", filler(200), "notes", priority=5), item("small", "A short note.", "notes")]
    result = run([user("Hi")], 300, items=items, profile={"slots": [slot("notes", 0.9, 5, compressible)]})
    assert outcomes(result) == {"big": outcome, "small": "admitted"}


def test_memory_tiers_say_what_may_enter_and_in_what_order():
    items = [item(tier, f"Tea {tier}.", "memory", tier=tier) for tier in ("archive", "recent", "core")]
    result = run([user("Recent tea?")], items=items, profile={"memory_tiers": ["core", "recent"]})
    assert result.allocation.messages[0] == user("Tea core.\n\nTea recent.")
    assert "'archive'" in decisions(result)["archive"].reason


@pytest.mark.parametrize(
    ("layout", "order"),
    [
        ("attention", "rules more found recalled old reply new"),
        ("cache", "rules more old reply found recalled new"),
    ],
)
def test_layout(layout, order):
    items = [item("m", "recalled", "memory"), item("r", "found"), item("s", "more", "system")]
    chat = [system("rules"), user("old"), assistant("reply"), user("new")]
    assert prompt(run(chat, items=items, profile={"layout": layout})).split() == order.split()


def test_spare_share_is_lent_by_ratio_or_not_at_all():
    request = {"messages": [*small_talk(60), user("Weather?")], "items": [item("a", filler(400))]}
    lent, capped = run(**request), run(**request, profile={"lend_spare": False})
    assert 980 < use(lent, "retrieval").used <= 2000 * 35 / 65
    assert 650 < use(capped, "retrieval").used <= 700
    assert use(capped, "history").used <= 600


def test_a_larger_share_gets_more_and_a_share_of_nothing_gets_nothing():
    chat, items, used = [*small_talk(60), user("Weather?")], [item("a", filler(400))], []
    for ratio in (0, 0.1, 0.3, 0.6):
        slots = [slot("retrieval", ratio, priority=9), slot("history", 0.3)]
        used.append(use(run(chat, items=items, profile={"slots": slots}), "retrieval").used)
    assert 0 == used[0] < used[1] < used[2] < used[3]


def test_instructions_past_their_share_take_from_the_lowest_priority():
    chat = [system(filler(140, "rule")), *small_talk(60), user("Weather?")]
    result = run(chat, items=[item("a", filler(400))], profile={"lend_spare": False})
    assert use(result, "system").used > 1000
    assert use(result, "retrieval").allowance == 700
    assert use(result, "history").allowance < 300


TEA_AND_COFFEE = [item("tea", "Tea is hot."), item("coffee", "Coffee is black.")]


def test_a_passed_ranker_replaces_the_built_in_one():
    result = run(
        [user("Tea?")], items=TEA_AND_COFFEE, profile={"top_k": 1}, ranker=lambda q, texts: [0.1, 0.9]
    )
    assert outcomes(result) == {"tea": "rejected", "coffee": "admitted"}


def failing(*_):
    raise RuntimeError("key sk-secret was refused")


@pytest.mark.parametrize("ranker", [failing, lambda *_: None, lambda *_: [1], lambda *_: [0, float("nan")]])
def test_a_faulty_ranker_gives_way_with_a_warning(ranker):
    result = run([user("Tea?")], items=TEA_AND_COFFEE, profile={"top_k": 1}, ranker=ranker)
    assert outcomes(result)["tea"] == "admitted"
    [warning] = result.allocation.warnings
    assert "built-in" in warning
    assert "sk-secret" not in warning


@pytest.mark.parametrize(
    ("profile", "said"), [({"ranking": "scores"}, "have none"), ({"ranking_connection": "lab"}, "'lab'")]
)
def test_a_method_that_cannot_run_is_never_switched_silently(profile, said):
    assert said in run([user("Tea?")], items=TEA_AND_COFFEE, profile=profile).allocation.warnings[0]


def test_a_missing_extra_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    cross_encoder._model.cache_clear()
    with pytest.raises(AllocationError, match=r"budgetui\[rerank\]"):
        run([user("Tea?")], items=TEA_AND_COFFEE, profile={"ranking": "cross-encoder"})


def test_a_document_ranks_the_same_whatever_it_was_asked_before():
    texts = [
        ("Lake Orta", f"{filler(30)} Lake Orta lies near Omegna. {'x' * 2000}"),
        ("Omegna", f"It is a town on the lake. {filler(3)} Its mayor is Ada Rossi."),
        ("", ""),
    ]
    asked_before, rank = [Document(*its) for its in texts], relevance.__wrapped__
    for query in ("Who is the mayor of the town near Lake Orta?", "The weather in Omegna", "Which lake?"):
        found = rank(query, asked_before, [None] * 3)
        assert found == rank(query, [Document(*its) for its in texts], [None] * 3)
        assert [len(its.sentences) for its in found] == [34, 5, 0]
