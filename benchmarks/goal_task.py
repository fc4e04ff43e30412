"""A task for prompt optimizers, and the two simulated models that it takes. Standard library only.

A ticket names one product, and belongs in that product's queue. The routing model knows a queue
only from a rule in its prompt, and blunders at a high temperature. The proposing model writes a
rule for each of the first few products whose failures it is shown, and now and then gets one wrong.
"""

import random
import re
import zlib
from typing import NamedTuple

PRODUCTS = (
    *("kettle", "toaster", "blender", "lamp", "heater", "mixer", "fan", "iron"),
    *("scale", "radio", "clock", "drill", "grill", "router", "camera", "razor"),
)
QUEUES = {product: f"queue-{zlib.crc32(product.encode()) % 1000}" for product in PRODUCTS}
START = "Route the ticket to its queue."
TARGET = 0.9

_RULES_A_PROPOSAL = 3
_WRONG_RULES = 0.2
_RULE = re.compile(r"Send (\S+) to (\S+)\.")


class Ticket(NamedTuple):
    key: str
    text: str
    queue: str


def make_tickets(count: int, seed: int = 0, products: int = len(PRODUCTS)) -> list[Ticket]:
    """Some products are far commoner than others."""
    weights = [1 / (rank + 3) for rank in range(products)]
    chosen = random.Random(seed).choices(PRODUCTS[:products], weights, k=count)
    return [
        Ticket(f"t{number:04}", f"Ticket #{number:04} says my {product} broke", QUEUES[product])
        for number, product in enumerate(chosen)
    ]


def route(prompt: str, text: str, temperature: float | None = None) -> str:
    if (temperature or 0) > 0.5 and zlib.crc32(text.encode()) % 2:
        return "no idea"
    rules = dict(_RULE.findall(prompt))
    return next((rules[word] for word in text.split() if word in rules), "no idea")


def improve(prompt: str, failures: list[tuple[str, str]], blunders: bool = True) -> str:
    """A new prompt, from the text and the right queue of tickets that were misrouted."""
    lessons = {text.split()[-2]: queue for text, queue in failures}
    rules, chance = dict(_RULE.findall(prompt)), random.Random(repr((prompt, failures)))
    for product, queue in list(lessons.items())[:_RULES_A_PROPOSAL]:
        rules[product] = "elsewhere" if blunders and chance.random() < _WRONG_RULES else queue
    return "\n".join([START, *(f"Send {word} to {queue}." for word, queue in rules.items())])
