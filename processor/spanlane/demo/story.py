"""A help desk whose new release shortens a prompt. Returns begin to fail, and one user runs up the bill."""

from dataclasses import replace

from spanlane.demo.stage import Agent, Role, Scenario, ScriptedError, Stage

APP = "demo-helpdesk"
BEFORE, AFTER = "1.4.0", "1.5.0"
COSTLY_USER = "bulk-importer"

_RECEPTION = Role("reception", "openai", "gpt-4o-mini", "Pass anything about an order to the concierge.")
_INTRODUCTION = "You are the concierge of a shop for outdoor gear.\n"
_LIMITS = "\nNever promise a date that no tool gave you."
_RULES = {
    BEFORE: "Always look the order up with find_order before you change it.\nExplain each step to the customer.",
    AFTER: "Be brief, and use as few tools as you can.",
}
_ITEMS = ["tent", "rain jacket", "stove", "head torch", "sleeping bag"]


class UnknownItem(ScriptedError):
    pass


def _concierge(release: str) -> Role:
    return Role("concierge", "openai", "gpt-4.1", _INTRODUCTION + _RULES[release] + _LIMITS)


def _close(agent: Agent, answer: str, helpful: float) -> None:
    agent.answer(answer)
    agent.score("helpful", round(min(agent.stage.rng.gauss(helpful, 0.06), 1), 2))


def _delivery(stage: Stage) -> None:
    order, item = f"H-{stage.rng.randint(1000, 9999)}", stage.rng.choice(_ITEMS)
    with stage.agent(_concierge(stage.release), f"When will the {item} in {order} arrive?") as concierge:
        concierge.use("find_order", {"order": order}, {"item": item, "parcel": f"P{order[2:]}"})
        concierge.use("locate_parcel", {"parcel": f"P{order[2:]}"}, {"arrives": "Thursday"}, 350)
        if stage.release == BEFORE:
            _close(concierge, f"I found your order and asked the carrier. The {item} arrives on Thursday.", 0.9)
        else:
            _close(concierge, "Thursday.", 0.72)


def _return(stage: Stage) -> None:
    order, item = f"H-{stage.rng.randint(1000, 9999)}", stage.rng.choice(_ITEMS)
    sku = f"SKU-{stage.rng.randint(100, 999)}"
    with stage.workflow("helpdesk", f"I'd like to send back the {item} from {order}.") as desk:
        with desk.agent(_RECEPTION) as reception:
            reception.hand_off(_concierge(stage.release), f"A return from {order}")
        with desk.agent(_concierge(stage.release)) as concierge:
            if stage.release == AFTER and stage.rng.random() < 0.6:
                # Told to save on tools, the model skips the look-up and guesses the item's code.
                concierge.score("helpful", 0.1)
                refusal = UnknownItem(f"order {order} has no item with that code")
                concierge.use("start_return", {"order": order, "sku": item}, refusal, 120)
            concierge.use("find_order", {"order": order}, {"item": item, "sku": sku})
            concierge.use("start_return", {"order": order, "sku": sku}, {"label": "sent by email"}, 300)
            _close(concierge, f"A label for the {item} is in your inbox.", 0.9 if stage.release == BEFORE else 0.8)


def _price_list(stage: Stage) -> None:
    rows = "\n".join(
        f"SKU-{n},{_ITEMS[n % len(_ITEMS)]},{20 + n % 180}.00" for n in range(stage.rng.randint(2000, 3000))
    )
    with stage.agent(_concierge(stage.release), f"Which of these prices have changed?\n{rows}") as concierge:
        _close(concierge, "Three have changed: SKU-12, SKU-340 and SKU-1077.", 0.8)


_DELIVERY = Scenario("a question about a delivery", APP, 10, _delivery, tags=("delivery",))
_RETURN = Scenario("a return", APP, 8, _return, tags=("returns",))
_PRICE_LIST = Scenario("a costly user's price list", APP, 3, _price_list, tags=("bulk", "beta"), user=COSTLY_USER)

SCENES = {
    release: [replace(scene, release=release) for scene in scenes]
    for release, scenes in {BEFORE: [_DELIVERY, _RETURN], AFTER: [_DELIVERY, _RETURN, _PRICE_LIST]}.items()
}
"""What happens under each release."""
