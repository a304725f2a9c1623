"""An application's own functions and models: recorded with the docket, so that `moot review` can find them again."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from moot.governance.actions.gateway import parse_policy
from moot.governance.claims.verifiers import Verifier, run_check
from moot.governance.events import Code, Configured
from moot.governance.state.action import Action, Effect
from moot.governance.state.board import Board
from moot.governance.state.claim import Check
from moot.governance.state.role import Role
from moot.util.errors import MootError, did_you_mean
from moot.util.user_code import import_reference

if TYPE_CHECKING:
    from moot.models.spec import ModelSpec

Function = Callable[..., Any]
_imported: dict[str, str] = {}
"""The hash that each file had when this process imported it. Python keeps that code, whatever the file holds now."""


def _file_hash(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def locate(function: Function) -> Code | None:
    """None unless another process could import the function by its name."""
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
    return Code(f"{dotted}:{name}", str(file.parents[depth]), str(file), _file_hash(file))


def _load(purpose: str, code: Code | None) -> Function:
    if code is None:
        raise MootError(f"The application's {purpose} is not a module-level function, so only the application runs it.")
    if not Path(code.file).is_file() or _file_hash(Path(code.file)) != code.hash:
        raise MootError(f"{code.file} has changed or gone since the application last ran. Run the application again.")
    if _imported.setdefault(code.file, code.hash) != code.hash:
        raise MootError(f"{code.file} has changed since this program loaded it. Start this program again.")
    function: Function = import_reference(code.reference, Path(code.base))
    return function


def _named(things: Iterable[Any], what: str, name: Callable[[Any], str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for thing in things:
        if found.setdefault(name(thing), thing) is not thing:
            raise MootError(f"Two {what}s are named {name(thing)!r}. Rename one.")
    return found


def _function_name(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def model_spec(name: str, given: object) -> "ModelSpec":
    from pydantic import ValidationError

    from moot.models.spec import ModelSpec

    try:
        return ModelSpec.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f", {key}" for key in fault["loc"])
        raise MootError(f"Model {name!r}{place}: {fault['msg'].removeprefix('Value error, ')}") from None


def _described(spec: "ModelSpec") -> dict[str, Any]:
    settings = spec.model_dump(mode="json", exclude_defaults=True, exclude={"model", "base_url"})
    return {"model": spec.label, **({"base_url": spec.server} if spec.server else {}), **settings}


def _check_role(role: Role, known: Mapping[str, Mapping[str, object]]) -> None:
    wanted = {
        "action": role.actions,
        "tool": role.tools,
        "verifier": role.verify,
        "role": [*role.hears, *filter(None, [role.fallback])],
        "model": list(filter(None, [role.model])),
    }
    for what, names in wanted.items():
        for name in names:
            if name not in known[what]:
                raise MootError(
                    f"Role {role.name!r} names an unknown {what}, {name!r}. {did_you_mean(name, known[what])}"
                )


class Application:
    def __init__(
        self,
        setup: Configured,
        functions: Mapping[str, Function] | None = None,
        models: "Mapping[str, ModelSpec] | None" = None,
    ) -> None:
        """What is not given is loaded, when first needed, from where the setup says that it lives."""
        self.setup = setup
        self._functions = dict(functions or {})
        self._models = models

    @classmethod
    def of(
        cls,
        roles: Sequence[Role],
        policy: str = "",
        effects: Sequence[Effect] = (),
        verifiers: Sequence[Verifier] = (),
        tools: Sequence[Function] = (),
        models: Mapping[str, object] | None = None,
        on_review: Function | None = None,
    ) -> "Application":
        known = {
            "role": _named(roles, "role", lambda role: role.name),
            "action": _named(effects, "effect", lambda effect: effect.name),
            "verifier": _named(verifiers, "verifier", _function_name),
            "tool": _named(tools, "tool", _function_name),
            "model": {name: model_spec(name, given) for name, given in (models or {}).items()},
        }
        for role in roles:
            _check_role(role, known)
        if any(map(inspect.iscoroutinefunction, verifiers)):
            raise MootError("A verifier should be a plain function, not an async one.")
        if policy or effects:
            parse_policy(policy)
        given = {f"{what}:{name}": function for what in ("verifier", "tool") for name, function in known[what].items()}
        given |= {f"{step}:{e.name}": getattr(e, step) for e in effects for step in ("run", "done", "check")}
        given |= {f"model:{name}": spec.model for name, spec in known["model"].items() if callable(spec.model)}
        functions = {purpose: function for purpose, function in (given | {"on_review": on_review}).items() if function}
        setup = Configured(
            tuple(roles),
            policy,
            {name: _described(spec) for name, spec in known["model"].items()},
            {effect.name: {name: kind.__name__ for name, kind in effect.arguments.items()} for effect in effects},
            {purpose: locate(function) for purpose, function in functions.items()},
        )
        return cls(setup, functions, known["model"])

    def function(self, purpose: str) -> Function:
        if purpose not in self._functions:
            self._functions[purpose] = _load(purpose, self.setup.code.get(purpose))
        return self._functions[purpose]

    @property
    def models(self) -> "Mapping[str, ModelSpec]":
        if self._models is None:
            self._models = {name: self._model(name, given) for name, given in self.setup.models.items()}
        return self._models

    def _model(self, name: str, given: dict[str, Any]) -> "ModelSpec":
        own = {"model": self.function(f"model:{name}")} if f"model:{name}" in self.setup.code else {}
        return model_spec(name, given | own)

    @property
    def verifiers(self) -> dict[str, Verifier]:
        purposes = (purpose.partition(":") for purpose in self.setup.code)
        return {name: partial(self._call, f"verifier:{name}") for what, _, name in purposes if what == "verifier"}

    def _call(self, purpose: str, *arguments: object) -> Any:
        return self.function(purpose)(*arguments)

    def check(self, action: Action, board: Board) -> Check | None:
        """The effect's own check of an action, if it has one."""
        if f"check:{action.name}" not in board.setup.code:
            return None
        return run_check("effect", partial(self._call, f"check:{action.name}", action.copy()), board)
