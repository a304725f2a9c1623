"""The user's roles, functions and models. They are recorded with the docket, so that `moot review` can load them."""

import hashlib
import inspect
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moot.governance.state import released_ledger
from moot.governance.state.action import Effect
from moot.governance.state.claim import Verifier
from moot.governance.state.events import CodeLocation, DocketConfigured
from moot.governance.state.role import Role, as_names
from moot.util.errors import MootError, did_you_mean
from moot.util.user_code import import_reference

if TYPE_CHECKING:
    from moot.models.spec import ModelSpec

Function = Callable[..., Any]
_imported_hashes: dict[str, str] = {}
"""The hash that each file had when this process imported it. Python keeps that code, whatever the file holds now."""


def _file_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def locate_function(function: Function) -> CodeLocation | None:
    """Return where a function is defined, or None if another process could not import it by name."""
    module, name = sys.modules.get(getattr(function, "__module__", "")), getattr(function, "__name__", "")
    if module is None or getattr(module, name, None) is not function or not getattr(module, "__file__", None):
        return None
    file = Path(str(module.__file__)).resolve()
    if not file.is_file():
        return None
    dotted = module.__spec__.name if module.__spec__ and module.__spec__.name != "__main__" else file.stem
    depth = dotted.count(".") + (file.stem == "__init__")
    if dotted == "__main__" or depth >= len(file.parents):
        return None
    return CodeLocation(f"{dotted}:{name}", str(file.parents[depth]), str(file), _file_hash(file))


def _import_function(purpose: str, code: CodeLocation | None) -> Function:
    if code is None:
        raise MootError(f"The application's {purpose} is not a module-level function, so only the application runs it.")
    if not Path(code.file).is_file() or _file_hash(Path(code.file)) != code.hash:
        raise MootError(f"{code.file} has changed or gone since the application last ran. Run the application again.")
    if _imported_hashes.setdefault(code.file, code.hash) != code.hash:
        raise MootError(f"{code.file} has changed since this program loaded it. Start this program again.")
    function: Function = import_reference(code.reference, Path(code.base))
    return function


def _index_by_name(items: Iterable[Any], kind: str, name: Callable[[Any], str]) -> dict[str, Any]:
    index: dict[str, Any] = {}
    for item in items:
        if index.setdefault(name(item), item) is not item:
            raise MootError(f"Two {kind}s are named {name(item)!r}. Rename one.")
    return index


def _function_name(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _needs_folder(function: Function) -> bool:
    """Whether a function has a keyword-only parameter `folder` with no default."""
    try:
        parameter = inspect.signature(function).parameters["folder"]
    except (KeyError, ValueError):
        return False
    return parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty


def parse_model_spec(name: str, settings: object) -> "ModelSpec":
    from pydantic import ValidationError

    from moot.models.spec import ModelSpec

    try:
        return ModelSpec.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        location = "".join(f", {key}" for key in first["loc"])
        raise MootError(f"Model {name!r}{location}: {first['msg'].removeprefix('Value error, ')}") from None


def _recorded_settings(spec: "ModelSpec") -> dict[str, Any]:
    settings = spec.model_dump(mode="json", exclude_defaults=True, exclude={"model", "base_url"})
    return {"model": spec.label, **({"base_url": spec.server} if spec.server else {}), **settings}


def _checked_cap(cap: object, models: "Mapping[str, ModelSpec]") -> dict[str, float]:
    from moot.models.prices import pricing_for

    amounts = dict(cap) if isinstance(cap, Mapping) else {}
    is_positive = all(type(amount) in (int, float) and 0 < amount < math.inf for amount in amounts.values())
    if not (amounts and is_positive and amounts.keys() <= {"tokens", "cost"}):
        raise MootError(f'A docket\'s `cap` gives "tokens", "cost" or both, as numbers above 0, unlike {cap!r}.')
    for name, spec in models.items():
        if "cost" in amounts and pricing_for(spec) is None:
            raise MootError(f"A cap on cost needs the price of model {name!r}. Give it a `price`, or cap tokens.")
    return amounts


def _check_role(role: Role, known: Mapping[str, Mapping[str, object]]) -> None:
    references = {
        "action": role.actions,
        "tool": role.tools,
        "verifier": role.verify,
        "role": [*role.hears, *filter(None, [role.fallback])],
        "model": list(filter(None, [role.model])),
    }
    for kind, names in references.items():
        for name in names:
            if name not in known[kind]:
                hint = did_you_mean(name, known[kind])
                raise MootError(f"Role {role.name!r} names an unknown {kind}, {name!r}. {hint}")


class Application:
    def __init__(
        self,
        config: DocketConfigured,
        functions: Mapping[str, Function] | None = None,
        models: "Mapping[str, ModelSpec] | None" = None,
    ) -> None:
        """Functions and models that are not passed are imported on first use, from where `config` says they are."""
        self.config = config
        self._functions = dict(functions or {})
        self._models = models
        self.folder: Path | None = None
        """Where the docket is now. It is not recorded, since a docket can be copied or moved."""

    @classmethod
    def build(
        cls,
        roles: Sequence[Role],
        policy: str = "",
        effects: Sequence[Effect] = (),
        verifiers: Sequence[Verifier] = (),
        tools: Sequence[Function] = (),
        models: Mapping[str, object] | None = None,
        on_review: Function | None = None,
        cap: Mapping[str, float] | None = None,
        urgent: Sequence[str] = (),
        facts: Sequence[str] = (),
    ) -> "Application":
        known = {
            "role": _index_by_name(roles, "role", lambda role: role.name),
            "action": _index_by_name(effects, "effect", lambda effect: effect.name),
            "verifier": _index_by_name(verifiers, "verifier", _function_name),
            "tool": _index_by_name(tools, "tool", _function_name),
            "model": {name: parse_model_spec(name, settings) for name, settings in (models or {}).items()},
        }
        for role in roles:
            _check_role(role, known)
        if any(map(inspect.iscoroutinefunction, verifiers)):
            raise MootError("A verifier should be a plain function, not an async one.")
        functions = {f"{kind}:{name}": item for kind in ("verifier", "tool") for name, item in known[kind].items()}
        functions |= {f"{step}:{e.name}": getattr(e, step) for e in effects for step in ("run", "done", "check")}
        functions |= {f"model:{name}": spec.model for name, spec in known["model"].items() if callable(spec.model)}
        functions |= {"on_review": on_review}
        functions = {purpose: function for purpose, function in functions.items() if function}
        config = DocketConfigured(
            tuple(roles),
            policy,
            {name: _recorded_settings(spec) for name, spec in known["model"].items()},
            {effect.name: {name: kind.__name__ for name, kind in effect.arguments.items()} for effect in effects},
            {purpose: locate_function(function) for purpose, function in functions.items()},
            {} if cap is None else _checked_cap(cap, known["model"]),
            as_names(urgent, "A docket's `urgent`"),
            as_names(facts, "A docket's `facts`"),
        )
        return cls(config, functions, known["model"])

    def function(self, purpose: str) -> Function:
        if purpose not in self._functions:
            self._functions[purpose] = _import_function(purpose, self.config.code.get(purpose))
        function = self._functions[purpose]
        if not purpose.startswith(("run:", "done:", "check:")):
            return function
        if _needs_folder(function):
            return partial(function, folder=self.folder)
        if self.folder and getattr(function, "__module__", "") == released_ledger.MODULE:
            return released_ledger.confine(function, purpose, self.folder)
        return function

    @property
    def models(self) -> "Mapping[str, ModelSpec]":
        if self._models is None:
            self._models = {name: self._model(name, settings) for name, settings in self.config.models.items()}
        return self._models

    def _model(self, name: str, settings: dict[str, Any]) -> "ModelSpec":
        function = {"model": self.function(f"model:{name}")} if f"model:{name}" in self.config.code else {}
        return parse_model_spec(name, settings | function)

    @property
    def verifiers(self) -> dict[str, Verifier]:
        purposes = (purpose.partition(":") for purpose in self.config.code)
        return {name: partial(self.call, f"verifier:{name}") for kind, _, name in purposes if kind == "verifier"}

    def call(self, purpose: str, *arguments: object) -> Any:
        return self.function(purpose)(*arguments)
