"""Changes that leave JSON valid, and reach into the JSON in its strings. Changed bytes rarely get as far."""

import json
import random

import atheris

ODD = [None, True, 0, -1, 1.5, 1e308, 2**63, 10**30, "", " ", "\0", "²", "-1", "1e999", "NaN", "9" * 5000, [], {}]
ODD += [[None], [[]], [{}], {"": None}, str(2**63 - 1), str(2**64 - 1), "[" * 400 + "]" * 400, '"\\ud800"']


def places(value):
    for key, inner in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield value, key
        yield from places(inner)


def change(value, rng):
    everywhere = list(places(value))
    nested = [(at, key) for at, key in everywhere if type(at[key]) is str and at[key].startswith(('{"', "[{"))]
    if nested and rng.random() < 0.5:
        at, key = rng.choice(nested)
        at[key] = json.dumps(change(json.loads(at[key]), rng))
        return value
    (at, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
    match rng.randrange(6):
        case 0:
            del at[key]
        case 1:
            at[key] = json.loads(json.dumps(other[other_key]))
        case 2:
            at[key] = json.loads(json.dumps(rng.choice([each[key] for each, name in everywhere if name == key])))
        case 3 if type(at[key]) is str:
            text = at[key].encode(errors="replace")
            at[key] = atheris.Mutate(text, len(text) + 16).decode(errors="replace")
        case _:
            at[key] = json.loads(json.dumps(rng.choice(ODD)))
    return value


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    try:
        if rng.random() < 0.9:
            value = json.loads(data)
            for _ in range(rng.randint(1, 8)):
                value = change(value, rng)
            return json.dumps(value).encode()[:max_size]
    except (ValueError, IndexError, RecursionError):
        pass
    return atheris.Mutate(data, max_size)
