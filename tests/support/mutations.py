"""Ways to damage a valid sample. Each takes a `random.Random`, so that a seed repeats it."""

import copy
import gzip
import io
import json
import re
import zipfile
from contextlib import suppress

# These mean something in one of the formats, or have broken a reader somewhere.
FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"',;:|[]{}<>&*#!?%=-.\\`\x80\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"\xed\xa0\xbe", "\u2028".encode(), "²".encode()),
    *(rb"\ud83e", rb"\u0000", b"NaN", b"1e999", b"-1", b"9" * 5000, b"null", b"true"),
    *(b"```", b"<think>", b"</think>", b"sep=;\n", b"---\n", b"<<: ", b"&a ", b"*a", b"\n# "),
    *(b"[" * 3000, b'{"a":' * 3000, b"<!--", b" " * 20_000, b"a" * 20_000),
]
VALUES = [
    *(None, True, False, 0, -1, 1.5, 1e308, 10**30, 10**400, float("nan"), float("inf")),
    *("", " ", "a", "²", "a\0b", "\ud83e", "9" * 5000, "a" * 20_000, "{", "[]", "null", "1e999"),
    *("[" * 3000, r'{"a": "\ud83e"}', '{"a": NaN}', "data:image/png;base64,A", "0001-01-01"),
    *([], {}, [[]], [None], [1], ["a"], [{}], {"": None}, {"type": []}, {"text": 1}),
]


def damage_bytes(chance, data):
    for _ in range(chance.choice([1, 1, 2, 5])):
        start = chance.randint(0, len(data))
        end = start + chance.choice([0, 0, 1, 1, 4, 30, len(data)])
        source = chance.randint(0, len(data))
        fragment = chance.choice(FRAGMENTS)
        other = [fragment, fragment, b"", chance.randbytes(1), data[source : source + 40]]
        data = data[:start] + chance.choice(other) + data[end:]
    return data


def overwrite_bytes(chance, data):
    """The length is kept, so that a binary format's offsets still lead somewhere."""
    damaged = bytearray(data)
    for _ in range(chance.choice([1, 2, 8])):
        damaged[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
    return bytes(damaged)


def damage_words(chance, data):
    """Replace a cell, an attribute or a name, and leave the syntax around it whole."""
    words = list(re.finditer(rb"[\w.$-]+", data))
    if not words:
        return data
    word, value = chance.choice(words), chance.choice(VALUES)
    written = [json.dumps(value), str(value).encode(errors="replace").decode()]
    other = chance.choice([chance.choice(words)[0], *(text.encode() for text in written)])
    return data[: word.start()] + other + data[word.end() :]


def damage_text(chance, data):
    return chance.choice([damage_bytes, damage_words])(chance, data)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def damage_value(chance, value):
    """Remove, replace or nest parts of a JSON value, also within JSON that it holds as text."""
    root = [json.loads(json.dumps(value))]
    places = list(_places(root))
    for holder, key in chance.sample(places, min(len(places), chance.choice([1, 1, 2, 4]))):
        old, (other_holder, other_key) = holder[key], chance.choice(places)
        options = [chance.choice(VALUES)] * 3 + [[old], [old, old], other_holder[other_key]]
        if isinstance(old, str) and old.startswith(('{"', "[{")) and len(old) < 5000:
            with suppress(ValueError):
                options += [json.dumps(damage_value(chance, json.loads(old)))] * 6
        holder[key] = copy.deepcopy(chance.choice(options))
    holder, key = chance.choice(places)
    if isinstance(holder, dict) and chance.random() < 0.3:
        del holder[key]
    return root[0]


def damage_json(chance, data):
    """`data` is one JSON text, or JSON Lines."""
    if chance.random() < 0.2:
        return damage_text(chance, data)
    try:
        texts = [json.dumps(json.loads(data)).encode()]
    except ValueError:
        texts = data.splitlines()
    index = chance.randrange(len(texts))
    texts[index] = json.dumps(damage_value(chance, json.loads(texts[index]))).encode()
    return b"\n".join(texts)


def damage_gzip(chance, data):
    if chance.random() < 0.5:
        return gzip.compress(damage_text(chance, data), mtime=0)
    return chance.choice([damage_bytes, overwrite_bytes])(chance, gzip.compress(data, mtime=0))


def damage_members(chance, members):
    """Return a sound ZIP archive, in which one member is damaged or absent."""
    victim = chance.choice(list(members))
    damage = damage_json if victim.endswith(".json") else damage_text
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            if name != victim or chance.random() < 0.95:
                archive.writestr(name, damage(chance, data) if name == victim else data)
    return packed.getvalue()
