"""Prompt templates, which a study can replace by name, and the system prompt and examples that go with them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

from moot.grading.kinds import answer_instruction, format_answer
from moot.records.call import Message
from moot.records.question import Document, Question, Task
from moot.util.hashing import fingerprint

_FIELD = re.compile(r"\{([a-z_]+)\}")
_SAY_NEXT = "Write only what is to be said next, since the other person will hear all of it."
ALWAYS_AVAILABLE = frozenset({"task", "question", "format"})
"""Fields that any template may use: the task with the speaker's evidence, without it, and the answer's format."""

Setting = Literal["usual", "repository", "talk", "preference"]
"""The kind of work, where it calls for other prompts and baselines than the usual ones."""

DEFINED_PROMPTS: dict[str, "Prompt"] = {}
"""Every prompt made so far, which is how `templates` finds a user's own. A built-in's declaration takes precedence."""


@dataclass(unsafe_hash=True)
class Prompt:
    """A template with `{fields}`. Other braces, as in LaTeX or JSON, are left alone."""

    name: str
    text: str

    def __post_init__(self) -> None:
        DEFINED_PROMPTS[self.name] = self


@dataclass(unsafe_hash=True, kw_only=True)
class PromptWithVariants(Prompt):
    """A built-in prompt that is worded differently for some kinds of work."""

    for_repository: str = ""
    """Its text in a disposable environment, where the usual one would not read rightly."""
    for_talk: str = ""
    """Likewise in an environment that has no tools."""
    for_preference: str = ""
    """Its text for work that has no right answer."""


def text_for(prompt: Prompt, setting: Setting) -> str:
    if not isinstance(prompt, PromptWithVariants):
        return prompt.text
    texts = {"repository": prompt.for_repository, "talk": prompt.for_talk, "preference": prompt.for_preference}
    return texts.get(setting) or prompt.text


def fields_of(template: str) -> set[str]:
    return set(_FIELD.findall(template))


STEP_BY_STEP = Prompt("cot", "{task}\n\nWork it out step by step. {format}")
ANSWER_ONLY = Prompt("direct", "{task}\n\nAnswer at once, with no working or explanation. {format}")


def render_question(question: Question, evidence: Sequence[Document] = ()) -> str:
    """The task as an agent reads it."""
    parts = [document.render() for document in evidence]
    parts.append(question.text)
    if question.kind == "label":
        parts.append("Labels: " + "; ".join(question.choices))
    elif question.choices:
        parts.append("\n".join(f"({key}) {text}" for key, text in zip(ascii_uppercase, question.choices, strict=False)))
    if question.starter and question.starter.strip() not in question.text:
        parts.append(f"```python\n{question.starter.strip()}\n```")
    if question.public_tests and not question.starter:
        parts.append("It must pass:\n```python\n" + "\n".join(question.public_tests) + "\n```")
    return "\n\n".join(filter(None, parts))


class PromptSet:
    """A study's system prompt, worked examples and replaced templates."""

    def __init__(
        self,
        *,
        system: str = "",
        examples: Sequence[Task] = (),
        templates: Mapping[str, str] | None = None,
        setting: Setting = "usual",
    ) -> None:
        self._setting = setting
        self.system = system
        self.templates = templates or {}
        self.example_tasks = examples
        self._example_messages: dict[bool, tuple[Message, ...]] = {}
        self.given = bool(system or examples or templates)
        """Whether the study says anything about the prompt."""
        self.version = fingerprint(system, examples, self.templates) if self.given else ""

    def fill(self, prompt: Prompt, question: Question, evidence: Sequence[Document], **fields: object) -> str:
        parts = _FIELD.split(self.template(prompt))
        for place in range(1, len(parts), 2):
            name = parts[place]
            if name in fields:
                parts[place] = str(fields[name])
            elif name == "format":
                parts[place] = _SAY_NEXT if self._setting == "talk" else answer_instruction(question)
            elif name in ALWAYS_AVAILABLE:
                parts[place] = render_question(question, evidence if name == "task" else ())
            else:
                parts[place] = f"{{{name}}}"
        return "".join(parts)

    def template(self, prompt: Prompt) -> str:
        """The study's replacement for the prompt, or else its own text."""
        return self.templates.get(prompt.name, text_for(prompt, self._setting))

    def examples(self, *, working: bool = True) -> tuple[Message, ...]:
        """The worked examples as earlier exchanges; for a direct answer, without their working."""
        if working not in self._example_messages:
            self._example_messages[working] = tuple(
                message for task in self.example_tasks for message in self._as_exchange(task, working)
            )
        return self._example_messages[working]

    def _as_exchange(self, task: Task, working: bool) -> tuple[Message, Message]:
        asked = self.fill(STEP_BY_STEP if working else ANSWER_ONLY, task.question, task.question.evidence)
        reply, ending = task.gold.working.strip() if working else "", format_answer(task.gold.answer, task.question)
        if not reply.endswith(ending):
            reply = f"{reply}\n{ending}".lstrip()
        return Message("user", asked, images=task.question.images), Message("assistant", reply)
