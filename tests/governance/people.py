"""Two ways for a person to look at a case and take a step: the page's routes, and the API."""

import html
import re
from dataclasses import dataclass, field

from moot.governance import Case, Claim, Refused, Source


@dataclass
class View:
    """What a person saw of a case."""

    case: str
    version: str
    disposition: str | None
    exceptions: list[str]
    form: dict[str, str] = field(default_factory=dict)
    """The page's hidden fields."""
    handle: Case | None = None


def _alert(page):
    found = re.search(r'role="alert">(.*?)</p>', page, re.DOTALL)
    return html.unescape(found[1]) if found else ""


def _hidden(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))


def _view(page):
    hidden, shown = _hidden(page), re.search(r"<dt>disposition</dt>\s*<dd><pre>(.*?)</pre>", page)
    exceptions = re.findall(r'name="resolved:([^"]+)"', page)
    return View(hidden["case"], hidden["version"], shown and shown[1], exceptions, hidden)


class OnThePage:
    def __init__(self, session):
        self._session = session
        self.landed = None
        """The case that the last step led to, if it led to one."""

    async def look(self, case):
        async with self._session.get("/case", params={"case": case}) as reply:
            return _view(await reply.text())

    async def look_at_batch(self):
        """Returns the hidden fields, and each listed case's box and disposition."""
        async with self._session.get("/batch") as reply:
            page = await reply.text()
        boxes = {}
        for group in page.split("<h2>")[1:]:
            shown = re.search(r"<dt>disposition</dt>\s*<dd><pre>(.*?)</pre>", group)[1]
            boxes |= {case: (box, shown) for case, box in re.findall(r'name="approve:(\S+)" value="([^"]*)"', group)}
        return _hidden(page), boxes

    async def send_batch(self, hidden, boxes):
        """Returns the cases that the page reports as done, and the reason for each other one."""
        form = hidden | {f"approve:{case}": box for case, box in boxes.items()}
        async with self._session.post("/batch", data=form) as reply:
            page = await reply.text()
        if reply.status != 200:
            return [], dict.fromkeys(boxes, _alert(page))
        lines = re.findall(
            r'<p class="(card|problem)">\s*<a href="/case\?case=([^"]+)">.*?<br>(.*?)</p>', page, re.DOTALL
        )
        refused = {case: html.unescape(text) for kind, case, text in lines if kind == "problem"}
        return [case for kind, case, _ in lines if kind == "card"], refused

    async def send(self, view, step, **fields):
        """Post the form whether or not the page offered it. Returns whether it was refused, and the message."""
        form = view.form | {"case": view.case, "step": step, **fields}
        form |= {f"resolved:{name}": "Seen." for name in view.exceptions}
        async with self._session.post("/case", data=form) as reply:
            assert reply.status in (200, 401, 409), await reply.text()
            page = await reply.text()
        self.landed = _view(page) if 'name="version"' in page else None
        return reply.status != 200, _alert(page)


class ThroughTheApi:
    def __init__(self, docket, approver, *, names_version):
        self._docket, self._approver, self._names_version = docket, approver, names_version

    async def look(self, name):
        case = self._docket.case(name)
        action, exceptions = case.action, case.exceptions
        shown = action and action.arguments["disposition"]
        return View(name, case.version, shown, [found.id for found in exceptions], handle=case)

    async def send(self, view, step, **fields):
        person, case, version = self._approver, view.handle, view.version
        optional = {"version": version} if self._names_version else {}
        try:
            match step:
                case "approve":
                    person.approve(case, version=version, resolved=dict.fromkeys(view.exceptions, "Seen."))
                    self._docket.case(view.case).execute()
                case "reject":
                    person.reject(case, version=version, **fields)
                case "return":
                    person.ask_for_more(case, version=version, **fields)
                case "correct":
                    person.correct(case, Claim(**fields), **optional)
                case "add":
                    person.add(case, Source(fields["source"], fields["content"], fields["trust"]), **optional)
                case _:
                    person.rule_on(case, fields["suggestion"], version=version, accept=step == "accept")
        except Refused as refusal:
            return True, str(refusal)
        return False, ""
