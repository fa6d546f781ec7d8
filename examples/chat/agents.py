"""A travel desk. Rules stand in for its model, and its fares, hotels and forecasts are made up."""

import asyncio
import random
import re
from collections.abc import AsyncIterator
from typing import Any

import spanlane_sdk as spanlane

from examples.chat.handlers import prepare

CITIES = ("Lisbon", "Kyoto", "Montreal", "Krakow", "Oslo")
Notes = spanlane.SharedCache[str, Any]


async def _work() -> None:
    await asyncio.sleep(random.uniform(0.1, 0.4))


@spanlane.tool
async def find_flight(city: str) -> dict[str, Any]:
    await _work()
    return {"to": city, "usd": random.Random(city).randint(120, 640)}


@spanlane.tool
async def find_hotel(city: str) -> dict[str, Any]:
    await _work()
    return {"name": f"{city} Garden Inn", "usd": random.Random(city).randint(70, 180)}


@spanlane.tool
async def forecast(city: str) -> dict[str, Any]:
    await _work()
    return {"high_c": random.Random(city).randint(14, 27)}


@spanlane.tool
async def hold_room(hotel: str) -> dict[str, Any]:
    await _work()
    return {"hotel": hotel, "held_hours": 24}


@spanlane.agent
async def flights(city: str) -> dict[str, Any]:
    return await find_flight(city)


@spanlane.agent
async def weather(city: str) -> str:
    return f"Expect highs of {(await forecast(city))['high_c']} °C in {city}."


async def hotels(city: str, notes: Notes) -> None:
    with spanlane.agent("hotels", input=city):
        notes["hotel"] = await find_hotel(city)


async def budget(fare: int, notes: Notes) -> str:
    with spanlane.agent("budget", input="Price the flight and three nights"):
        await _work()
        hotel = notes["hotel"]
        return f"A ${fare} flight and three nights at {hotel['name']} come to ${fare + 3 * hotel['usd']}."


async def plan(city: str, notes: Notes) -> str:
    for specialist in "flights", "hotels", "weather":
        spanlane.routing(specialist, is_parallel=True)
    flight, _, outlook = await asyncio.gather(flights(city), hotels(city, notes), weather(city))
    return f"{await budget(flight['usd'], notes)} {outlook}"


async def answer(question: str) -> str:
    words = set(re.findall(r"\w+", question.lower()))
    city = next((city for city in CITIES if city.lower() in words), None)
    notes = Notes()
    with spanlane.agent("concierge", input=question):
        await _work()
        if city is None:
            spanlane.classification("unknown", rationale="It names no city that the desk covers.")
            return f"I can plan a trip, book a room or check the weather in {', '.join(CITIES)}."
        if "weather" in words:
            spanlane.classification("forecast", rationale="It asks about the weather.", selected_agent="weather")
            spanlane.routing("weather")
            return await weather(city)
        if "book" not in words:
            spanlane.classification("plan_trip", rationale="A trip needs a flight, a hotel and a forecast.")
            return await plan(city, notes)
        spanlane.classification("book_room", rationale="Find a room, then have it held.", selected_agent="hotels")
        spanlane.routing("hotels")
        await hotels(city, notes)
        spanlane.handoff("booking", f"The guest wants a room in {city}")
    with spanlane.agent("booking", input=f"Hold a room in {city}"):
        held = await hold_room(notes["hotel"]["name"])
        return f"A room at {held['hotel']} is held for {held['held_hours']} hours."


def obey(instructions: str, text: str) -> str:
    """As a model would follow its system prompt."""
    opening, closing = (re.findall(f'{verb} with "(.*?)"', instructions) for verb in ("Begin", "End"))
    return " ".join([*opening, text, *closing])


async def reply(conversation: str, question: str) -> AsyncIterator[dict[str, Any]]:
    """The stream that the app would send with no debugger."""
    yield {"type": "thinking", "text": "Asking the travel desk…"}
    with spanlane.run("chat", session_id=conversation, input=question) as run:
        request = prepare(question)
        text = obey(request["system_prompt"], await answer(request["prompt"]))
        run.output(text)
    for word in re.findall(r"\S+\s*", text):
        yield {"type": "content", "text": word}
        await asyncio.sleep(0.015)
    yield {"type": "done"}
