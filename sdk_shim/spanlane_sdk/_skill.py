"""Skills: each call is checked against an exact version's contract, and is a step."""

import asyncio
import functools
import inspect
import json
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar, cast

from spanlane_sdk import _skill_source as source
from spanlane_sdk._contract import Check, ContractError, by_name, compile_fields, fill
from spanlane_sdk._declarations import declarations
from spanlane_sdk._decorate import by_sort
from spanlane_sdk._guard import log
from spanlane_sdk._hints import from_hints
from spanlane_sdk._kinds import _Tool
from spanlane_sdk._skill_source import SkillError

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
Given = Mapping[str, Any] | str | os.PathLike[str] | None

_RETRY_SECONDS = 5.0
_FENCED = re.compile(r"```\w*\n(.*)```", re.S)


class SkillFunction(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def register(self) -> None:
        """Publish the contract. Raises `SkillError` if the server refuses it or can't be reached."""


class Contract(NamedTuple):
    data: Mapping[str, Any]
    check_input: Check
    check_output: Check
    outputs: list[Mapping[str, Any]]

    def checked_result(self, result: Any) -> Any:
        """The result by output name. A lone output may be returned bare, and with none declared, anything goes."""
        if not self.outputs:
            return result
        result = by_name(result)
        if len(self.outputs) == 1:
            name, kind = self.outputs[0]["name"], self.outputs[0]["type"]
            if not isinstance(result, dict) or (kind in ("object", "any") and result.keys() != {name}):
                result = {name: result}
        return self.check_output(result)


class Call(_Tool):
    """One call. `outcome` is what it would be if the call ended now."""

    outcome = "load_failed"
    result: Any = None

    def _describe(self, name: str) -> tuple[str, dict[str, Any]]:
        title, attributes = super()._describe(name.partition("@")[0])
        return title, attributes | {"agent.skill": name}

    def _end(self, error: BaseException | None) -> None:
        self.span.set_attribute("spanlane.skill.outcome", self.outcome)
        super()._end(error)


class Skill:
    """A function behind a contract. Real calls and online tests both come in through `invoke`."""

    def __init__(self, ref: str, function: Callable[..., Any], given: Given) -> None:
        if not (isinstance(ref, str) and re.fullmatch(r"[^@\s/]+@\d+\.\d+\.\d+[\w.+-]*", ref)):
            raise ValueError(f"A skill is named with its exact version, as in translate_note@1.0.0, not {ref!r}.")
        self.ref, self.function = ref, function
        self.is_async = by_sort(function, False, True, None, None)
        if self.is_async is None:
            raise TypeError(f"{ref}: a skill returns its result, so it can't be a generator.")
        self.invoke = self._invoke_async if self.is_async else self._invoke
        self._given = Path(given).absolute() if isinstance(given, (str, os.PathLike)) else given
        self._contract: Contract | None = None
        self._failure, self._retry_at = "", 0.0
        parameters = self._signature()
        self.bound = int(bool(parameters) and parameters[0].name in ("self", "cls"))
        self._parameters = [each for each in parameters[self.bound :] if each.kind is not each.VAR_KEYWORD]
        if any(each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) for each in self._parameters):
            raise TypeError(f"{ref}: a skill's inputs have names, so it takes no *args or positional-only ones.")
        self._positional = [each.name for each in self._parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        self._absent = {each.name: None for each in self._parameters if each.default is each.empty}

    def wrapper(self) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.invoke(Call(self.ref), args, kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await self.invoke(Call(self.ref), args, kwargs)

        wrapper: Any = call_async if self.is_async else call
        wrapper.register = self.register
        declarations.add(self.ref)
        if not self.bound:
            defined[self.ref] = self
            for tell in watchers:
                tell()
        return wrapper

    def register(self) -> None:
        try:
            contract = self._register_hints() if self._given is None else self._publish(self._find())
        except Exception as error:
            raise SkillError(f"{self.ref} could not be registered: {_why(error)}") from error
        self._contract = contract

    def load(self) -> Contract:
        if self._contract is None and time.monotonic() >= self._retry_at:
            try:
                self._contract = self._compile(self._find())
            except Exception as error:
                self._failure, self._retry_at = _why(error), time.monotonic() + _RETRY_SECONDS
        if self._contract is None:
            raise SkillError(f"{self.ref} could not be loaded: {self._failure}")
        return self._contract

    def _publish(self, data: Mapping[str, Any]) -> Contract:
        contract = self._compile(data)
        source.register(dict(data))
        return contract

    def _register_hints(self) -> Contract:
        """A version that was registered from the top level of these same hints keeps that meaning."""
        try:
            return self._publish(self._from_hints())
        except (SkillError, TypeError):
            with suppress(SkillError, TypeError):
                source.fetch(self.ref)  # Only a version that exists is compared, so none is registered this way.
                contract = self._publish(self._from_hints(nested=False))
                log.warning(
                    "%s was registered without what its type hints say of nested values and limits, "
                    "so those are not checked. Give it a new version to check them",
                    self.ref,
                )
                return contract
            raise

    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    def _find(self) -> Any:
        if self._given is not None:
            return source.read(self._given) if isinstance(self._given, Path) else self._given
        try:
            return source.fetch(self.ref)
        except SkillError:
            with suppress(TypeError):
                return self._from_hints()
            raise

    def _from_hints(self, nested: bool = True) -> dict[str, Any]:
        name, _, version = self.ref.partition("@")
        return {"name": name, "version": version, **from_hints(self.function, self._parameters, nested)}

    def _compile(self, data: Mapping[str, Any]) -> Contract:
        if (found := f"{data['name']}@{data['version']}") != self.ref:
            raise SkillError(f"its contract is that of {found}")
        outputs = list(data.get("outputs") or ())
        return Contract(data, compile_fields(data.get("inputs") or ()), compile_fields(outputs), outputs)

    def _invoke(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        contract, values = self._begin(call, args, kwargs)
        with call:
            return self._finish(call, contract, self._start(contract, args[: self.bound], values))

    async def _invoke_async(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._contract is None:
            with suppress(SkillError):  # It is raised again below, at once, as a step.
                await asyncio.to_thread(self.load)
        contract, values = self._begin(call, args, kwargs)
        with call:
            return self._finish(call, contract, await self._start(contract, args[: self.bound], values))

    def _begin(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Contract, dict[str, Any]]:
        """This runs before the span, so that the span starts with the arguments that the function gets."""
        call._input = named = dict(zip(self._positional, args[self.bound :], strict=False)) | kwargs
        try:
            contract = self._contract or self.load()
            call.outcome = "invalid_input"
            if len(named) < len(args) - self.bound + len(kwargs):
                raise ContractError("", "has too many positional arguments, or one of them again by name")
            call._input = values = contract.check_input(named)
        except (SkillError, ContractError):
            with call:
                raise
        call.outcome = "error"
        return contract, values

    def _start(self, contract: Contract, bound: tuple[Any, ...], values: dict[str, Any]) -> Any:
        return self.function(*bound, **self._absent | values)

    def _finish(self, call: Call, contract: Contract, result: Any) -> Any:
        call.outcome, call.result = "invalid_output", result
        call.output(result)
        call.result, call.outcome = contract.checked_result(result), "ok"
        return result


class PromptSkill(Skill):
    """Its function is the app's model, which gets the filled template."""

    def _signature(self) -> list[inspect.Parameter]:
        return []

    def _from_hints(self, nested: bool = True) -> dict[str, Any]:
        raise TypeError("give its contract, with the template, as contract=")

    def _compile(self, data: Mapping[str, Any]) -> Contract:
        if not data.get("template"):
            raise SkillError("it has no template, so it is not a prompt skill")
        return super()._compile(data)

    def _start(self, contract: Contract, bound: tuple[Any, ...], values: dict[str, Any]) -> Any:
        return self.function(fill(contract.data["template"], values))

    def _finish(self, call: Call, contract: Contract, result: Any) -> Any:
        if isinstance(result, str) and [each["type"] for each in contract.outputs] not in ([], ["string"]):
            fenced = _FENCED.fullmatch(result.strip())
            with suppress(ValueError):  # The check then says what was wanted.
                result = json.loads(fenced[1] if fenced else result)
        super()._finish(call, contract, result)
        return call.result


defined: dict[str, Skill] = {}
"""What a test can call in this process."""
watchers: list[Callable[[], object]] = []


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, (SkillError, TypeError)) else f"{type(error).__name__}: {error}"


def skill(ref: str, *, contract: Given = None) -> Callable[[Callable[P, R]], SkillFunction[P, R]]:
    """Check a function's calls. Without `contract`, the registry's is used, or failing that, the type hints."""

    def decorator(function: Callable[P, R]) -> SkillFunction[P, R]:
        return cast("SkillFunction[P, R]", functools.wraps(function)(Skill(ref, function, contract).wrapper()))

    return decorator


def prompt_skill(ref: str, *, model: Callable[[str], Any], contract: Given = None) -> SkillFunction[..., Any]:
    """A function of keyword arguments that asks `model` and returns the outputs by name. Async if `model` is."""
    return cast("SkillFunction[..., Any]", PromptSkill(ref, model, contract).wrapper())
