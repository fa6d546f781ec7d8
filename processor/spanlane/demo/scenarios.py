"""The demo's stories. The companies, orders and figures in them are made up."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from spanlane.demo.stage import Json, Role, Scenario, ScriptedError, Stage

Script = Callable[[Stage], None]
SCENARIOS: list[Scenario] = []

_MINI, _GPT = ("openai", "gpt-4o-mini"), ("openai", "gpt-4.1")
_SONNET, _HAIKU = ("anthropic", "claude-sonnet-4-5"), ("anthropic", "claude-haiku-4-5")
_FLASH, _DEEPSEEK = ("gcp.gemini", "gemini-2.5-flash"), ("deepseek", "deepseek-chat")

TRIAGE = Role("triage", *_MINI, "Work out what the customer needs, and pass them to the right desk.")
ORDERS = Role("orders", *_MINI, "Answer questions about orders. Look an order up before you speak of it.")
BILLING = Role("billing", *_GPT, "Check charges against the ledger. You may not move money.")
REFUNDS = Role("refunds", *_GPT, "Issue refunds that billing has confirmed. Over $500 needs a person's approval.")
POLICY = Role("policy", *_SONNET, "Answer from the returns handbook below, and name the section.", 6144)
EDITOR = Role("editor", *_SONNET, "Write short briefs. Every figure needs a source.")
RESEARCHER = Role("researcher", *_HAIKU, "Find primary sources, and have doubtful figures checked.")
CHECKER = Role("fact_checker", *_HAIKU, "Compare a claim with its source, and say whether it holds.")
PLANNER = Role("planner", *_GPT, "Plan trips. Ask the specialists at the same time, then put their answers together.")
FLIGHTS = Role("flights", *_FLASH, "Find the cheapest direct flight.")
HOTELS = Role("hotels", *_FLASH, "Find a quiet hotel near the centre.")
WEATHER = Role("weather", *_FLASH, "Give the forecast in one sentence.")
ROUTER = Role("路由", *_DEEPSEEK, "判断用户的意图，并选择合适的分析师。")
QUOTES = Role("行情分析", *_DEEPSEEK, "查询行情并概括走势，不要给出投资建议。")
REPORTS = Role("财报分析", *_DEEPSEEK, "结合行情解读最新财报，不要给出投资建议。")


class UpstreamTimeout(ScriptedError):
    pass


class RateLimitError(ScriptedError):
    pass


class ContractError(ScriptedError):
    pass


class GraphInterrupt(ScriptedError):
    """LangGraph's way to stop and wait for a person."""


def scenario(kind: str, app: str, weight: int) -> Callable[[Script], Script]:
    def register(script: Script) -> Script:
        SCENARIOS.append(Scenario(kind, app, weight, script))
        return script

    return register


def _order(stage: Stage) -> tuple[str, str]:
    item = stage.rng.choice(["desk lamp", "kettle", "rain jacket", "keyboard", "coffee grinder", "tent"])
    return f"A-{stage.rng.randint(1000, 9999)}", item


@scenario("one agent with a tool", "demo-shop", 8)
def single(stage: Stage) -> None:
    order, item = _order(stage)
    day = stage.rng.choice(["Monday", "Tuesday", "Thursday", "Friday"])
    with stage.agent(ORDERS, f"Where is my {item}? The order is {order}.") as orders:
        orders.use("get_order", {"order": order}, {"item": item, "state": "shipped", "arrives": day})
        orders.answer(f"Your {item} has shipped and should arrive on {day}.")


@scenario("a relay of handoffs", "demo-shop", 4)
def relay(stage: Stage) -> None:
    order, item = _order(stage)
    amount = stage.rng.randint(19, 140)
    with stage.workflow("support", f"I was charged twice for the {item} in order {order}.") as support:
        with support.agent(TRIAGE) as triage:
            triage.hand_off(BILLING, f"Possible double charge on {order}")
        with support.agent(BILLING) as billing:
            billing.use("list_charges", {"order": order}, [{"id": n, "usd": amount} for n in ("ch_1", "ch_2")], 140)
            billing.hand_off(REFUNDS, f"ch_2 repeats ch_1: ${amount}")
        with support.agent(REFUNDS) as refunds:
            refunds.use("issue_refund", {"charge": "ch_2", "usd": amount}, {"state": "sent"}, 420)
            refunds.answer(f"You were charged twice, sorry. ${amount} is on its way back to your card.")


@scenario("a handoff, and a handback", "demo-shop", 3)
def handback(stage: Stage) -> None:
    order, item = _order(stage)
    with stage.workflow("support", f"Cancel the {item} in {order}, and when do your phone lines open?") as support:
        with support.agent(TRIAGE) as triage:
            triage.hand_off(ORDERS, f"Cancel {order}")
        with support.agent(ORDERS) as orders:
            orders.use("cancel_order", {"order": order}, {"state": "cancelled"}, 210)
            orders.hand_off(TRIAGE, "Cancelled. The question about hours is still open")
        with support.agent(TRIAGE) as triage:
            triage.answer(f"The {item} is cancelled. Our phone lines open at 8:00 on weekdays.")


@scenario("agents nested three deep", "demo-research", 2)
def nested(stage: Stage) -> None:
    topic = stage.rng.choice(["heat pump", "cargo bike", "home battery"])
    growth = stage.rng.randint(8, 35)
    source = "https://example.org/market-survey"
    with stage.agent(EDITOR, f"Write two sentences on last year's {topic} sales.") as editor:
        with editor.ask(RESEARCHER, f"How did {topic} sales change last year?") as researcher:
            hits = [{"url": source, "snippet": f"Sales rose {growth + 4}%"}]
            researcher.use("web_search", {"query": f"{topic} annual sales survey"}, hits, 900)
            with researcher.ask(CHECKER, f"Does {source} say that sales rose {growth + 4}%?") as checker:
                checker.use("fetch_page", {"url": source}, f"Revenue rose {growth + 4}%; units sold, {growth}%.", 600)
                checker.answer(f"Only for revenue. Units rose {growth}%.")
            researcher.answer(f"Units rose {growth}% and revenue {growth + 4}% ({source}).")
        editor.answer(f"Last year {topic} sales grew {growth}%. Revenue grew {growth + 4}%, as prices rose too.")


@scenario("three agents in parallel", "demo-travel", 3)
def parallel(stage: Stage) -> None:
    city = stage.rng.choice(["Lisbon", "Kyoto", "Montréal", "Kraków"])
    fare, rate = stage.rng.randint(90, 700), stage.rng.randint(70, 190)
    with stage.agent(PLANNER, f"Plan a long weekend in {city} in May.") as planner:

        def consult(role: Role, tool: str, result: Json, ms: float, answer: str) -> None:
            planner.state("routing", from_agent=PLANNER.name, to_agent=role.name, is_parallel=True)
            with stage.agent(role, f"{city}, three nights in May", planner.span) as specialist:
                specialist.use(tool, {"city": city, "month": "May"}, result, ms)
                specialist.answer(answer)

        stage.together(
            partial(consult, FLIGHTS, "search_flights", {"usd": fare}, 1600, f"Direct on Friday morning, ${fare}."),
            partial(consult, HOTELS, "search_hotels", {"usd": rate}, 900, f"A courtyard room, ${rate} a night."),
            partial(consult, WEATHER, "get_forecast", {"high_c": 22}, 200, "Mild and dry, about 22 °C."),
        )
        planner.answer(f"Fly to {city} on Friday and stay three nights: ${fare + 3 * rate} in all. Expect 22 °C.")


@scenario("classification, routing and shared data, in Chinese", "demo-stocks", 3)
def routed(stage: Stage) -> None:
    company, code = stage.rng.choice([("青禾食品", "DEMO01"), ("远岚能源", "DEMO02"), ("澄川科技", "DEMO03")])
    rise, profit = stage.rng.randint(2, 12), stage.rng.randint(5, 30)
    trend = f"近一个月上涨 {rise}%，成交量温和放大。"
    with stage.workflow("投研助手", f"{company}最近走势怎么样？财报有什么亮点？") as desk:
        with desk.agent(ROUTER) as router:
            router.answer("个股分析：先看行情，再看财报。")
            router.state(
                "classification",
                intent="个股分析",
                rationale="同时问到了走势和财报",
                selected_agent=QUOTES.name,
                stock_codes=[code],
            )
            router.state("routing", from_agent=ROUTER.name, to_agent=QUOTES.name, is_parallel=False)
        with desk.agent(QUOTES) as quotes:
            quotes.use("get_quotes", {"code": code, "days": 30}, {"涨跌幅": f"{rise}%"}, 160)
            quotes.answer(trend)
            quotes.state(
                "data_sharing", from_agent=QUOTES.name, to_agent=REPORTS.name, data_key="走势", data_summary=trend
            )
        with desk.agent(REPORTS, f"解读{company}的最新财报。行情：{trend}") as reports:
            reports.use("get_report", {"code": code}, {"净利润同比": f"{profit}%"}, 380)
            reports.answer(f"{company}{trend}最新一季净利润同比增长 {profit}%，是财报的主要亮点。")


@scenario("a session of three turns, with cached tokens", "demo-shop", 2)
def session(stage: Stage) -> None:
    _, item = _order(stage)
    history: list[Json] = []
    for question, answer in [
        (f"Can I return a {item} that I have opened?", "Yes, within 30 days, if it is complete (section 2.1)."),
        ("Who pays for the postage?", "We do if it is faulty. Otherwise $4 comes off the refund (section 3.2)."),
        ("And if I lost the box?", "Any sturdy box will do (section 3.4)."),
    ]:
        with stage.agent(POLICY, question, history=history) as policy:
            policy.answer(answer)
        history = policy.messages
        stage.wait(12_000)


@scenario("a tool that fails, and an agent that recovers", "demo-shop", 2)
def recovered(stage: Stage) -> None:
    order, item = _order(stage)
    with stage.agent(ORDERS, f"Tracking for {order} hasn't moved in days. What is going on?") as orders:
        with suppress(UpstreamTimeout):
            orders.use("track_parcel", {"order": order}, UpstreamTimeout("the carrier didn't answer in time"), 3000)
        orders.use("get_order", {"order": order}, {"item": item, "last_scan": "regional depot"})
        orders.answer(f"I can't reach the carrier just now. Your {item} was last scanned at the regional depot.")


@scenario("a run that fails", "demo-shop", 1)
def failed(stage: Stage) -> None:
    order, _ = _order(stage)
    with stage.workflow("support", f"Why is the invoice for {order} higher than the price shown?") as support:
        with support.agent(TRIAGE) as triage:
            triage.hand_off(BILLING, f"The invoice for {order} differs from the listed price")
        with support.agent(BILLING) as billing:
            billing.use("list_charges", {"order": order}, [{"id": "ch_1", "usd": 64, "tax_usd": 5}], 140)
            billing.fail(RateLimitError("429: this project has used its tokens for the minute"))


@scenario("a run paused for a person's approval", "demo-shop", 1)
def paused(stage: Stage) -> None:
    order, _ = _order(stage)
    amount = stage.rng.randint(600, 1800)
    with stage.agent(REFUNDS, f"The sofa in {order} came with a broken leg. Please refund it.") as refunds:
        refunds.use("get_order", {"order": order}, {"item": "sofa", "usd": amount})
        refunds.use("issue_refund", {"order": order, "usd": amount}, GraphInterrupt(f"Approve a ${amount} refund?"), 5)


INBOX = Role("inbox", *_MINI, "Have each note translated, and say what the customer wants.")
_TRANSLATE = "Translate the note into English."


@scenario("a skill in two versions, during an upgrade", "demo-shop", 2)
def upgrade(stage: Stage) -> None:
    note, english = {"text": "Wo bleibt mein Paket?"}, {"translation": "Where is my parcel?"}
    for version, model in (("1.0.0", _GPT), ("2.0.0", _MINI)):
        call = f"translate_note@{version}", Role("translate_note", *model, _TRANSLATE), note
        with stage.agent(INBOX, note["text"]) as inbox:
            if model is _MINI:
                with suppress(ContractError):
                    inbox.use_skill(*call, ContractError("translation: is required"))
            inbox.use_skill(*call, english)
            inbox.answer("The customer asks where their parcel is.")
        stage.wait(5000)


# Each of these ends as a success, and has one finding.

STOCK = Role("stock", *_MINI, "Say whether an item is in stock.")
SALES = Role("sales", *_MINI, "Sell plans. Anything about an existing contract is for accounts.")
ACCOUNTS = Role("accounts", *_MINI, "Look after contracts. Anything about a new plan is for sales.")
BOOKINGS = Role("bookings", *_GPT, "Change bookings, and confirm the change.")
READER = Role("reader", *_HAIKU, "Read the whole report before you answer.")
VISAS = Role("visas", *_GPT, "Answer from the entry rules below.", 5120)


@scenario("a tool called in a loop", "demo-faults", 1)
def tool_loop(stage: Stage) -> None:
    _, item = _order(stage)
    with stage.agent(STOCK, f"Do you have the {item} in green?") as stock:
        for _attempt in range(5):
            stock.use("search_stock", {"query": f"green {item}"}, {"matches": []})
        stock.answer("I found no sign of it in green.")


@scenario("two desks that pass a customer to and fro", "demo-faults", 1)
def handoff_loop(stage: Stage) -> None:
    with stage.workflow("support", "I want to move my contract to the new plan.") as support:
        for role, other in [(SALES, ACCOUNTS), (ACCOUNTS, SALES)] * 3:
            with support.agent(role) as desk:
                desk.hand_off(other, f"This is one for {other.name}")
        with support.agent(SALES) as sales:
            sales.answer("Please call us about this.")


@scenario("an error that the model never hears of", "demo-faults", 1)
def swallowed_error(stage: Stage) -> None:
    with stage.agent(BOOKINGS, "Move my table to eight o'clock.") as bookings:
        with suppress(UpstreamTimeout):
            bookings.use("move_booking", {"time": "20:00"}, UpstreamTimeout("the diary didn't answer in time"), 3000)
        bookings.messages[-1]["parts"][0]["response"] = "{}"
        bookings.answer("Your table is now at eight.")


@scenario("a prompt that balloons", "demo-faults", 1)
def context_growth(stage: Stage) -> None:
    with stage.agent(READER, "Which region grew fastest last year?") as reader:
        for page in range(1, 5):
            reader.use("read_report", {"page": page}, f"Region {page} grew {3 * page}% over the year. " * 550, 300)
        reader.answer("Region 4, by 12%.")


@scenario("a clock in the system prompt, which spoils the cache", "demo-faults", 1)
def cache_break(stage: Stage) -> None:
    def at(second: int) -> Role:
        return replace(VISAS, instructions=f"It is 09:30:{second:02}. {VISAS.instructions}", caches=False)

    with stage.agent(at(0), "Do I need a visa to change planes on my trip?") as visas:
        visas.use("get_traveller", {"who": "me"}, {"passport": "valid"})
        visas.role = at(2)
        visas.use("get_itinerary", {"who": "me"}, {"stopover_hours": 3})
        visas.role = at(4)
        visas.answer("No, a stopover of three hours needs none.")
