"""Seeded chats, and a profile in which only the budget limits one slot."""

import json
import random
from typing import Any

Json = dict[str, Any]

_WORDS = """
    the a of to and in for with on that is was will have order account customer invoice delivery refund
    payment warehouse schedule change request support team report shipment address balance contract
    service review update question problem answer before after because however already probably today
    checked confirmed delayed arrived missing damaged replaced cancelled renewed expected available
"""
_NAMES = ["Lisbon", "Osaka", "Northwind", "Contoso", "Fabrikam", "Nairobi", "Oslo", "Tailspin"]


def prose(chance: random.Random, words: int) -> str:
    vocabulary, sentences = _WORDS.split(), []
    while words > 0:
        sentence = chance.choices(vocabulary, k=min(words, chance.randint(8, 22)))
        if chance.random() < 0.3:
            fact = [chance.choice(_NAMES), f"INV-{chance.randrange(10**5)}", f"${chance.randrange(900)}"]
            sentence[-1] = chance.choice(fact)
        words -= len(sentence)
        text = " ".join(sentence)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    return " ".join(sentences)


def chat(messages: int, tokens_each: int, seed: int) -> list[Json]:
    """A system message, then turns that begin with the user's."""
    chance = random.Random(seed)
    return [{"role": "system", "content": "You are a careful support agent."}] + [
        {
            "role": "assistant" if n % 2 else "user",
            "content": prose(chance, int((tokens_each - 4) * chance.uniform(0.5, 1.5) / 1.1)),
        }
        for n in range(messages - 1)
    ]


def agent_run(steps: int, seed: int) -> Json:
    """A task, then calls that each read a file which an earlier result named, most often a recent one."""
    chance, files = random.Random(seed), ["notes_index.md"]
    messages: list[Json] = [
        {"role": "system", "content": prose(chance, 3000)},
        {"role": "user", "content": f"Start from {files[0]}. {prose(chance, 100)}"},
    ]
    for step in range(steps):
        path = files[-1 - int(chance.expovariate(0.1)) % len(files)]
        function = {"name": "read", "arguments": json.dumps({"path": path})}
        call = {"id": f"c{step}", "type": "function", "function": function}
        files.append(f"notes_{chance.randrange(10**5)}.md")
        result = f"{prose(chance, int(chance.lognormvariate(6.2, 0.9)))} See {files[-1]}."
        messages += [
            {
                "role": "assistant",
                "tool_calls": [call],
            },
            {"role": "tool", "tool_call_id": f"c{step}", "content": result},
        ]
    return {"messages": messages}


def open_profile(slot: str, **fields: object) -> Json:
    slots = [
        {"name": "system", "max_ratio": 0.01, "priority": 10, "compressible": False},
        {"name": "user", "max_ratio": 0.01, "priority": 9, "compressible": False},
        {"name": slot, "max_ratio": 0.98, "priority": 7, "compressible": True},
    ]
    return {"fill_cap": 1, "output_reserve": 0, "top_k": None, "history_turns": None, "slots": slots} | fields
