"""A docket of refunds, with written rules and examples, for the tests of `moot policy`."""

import json

from moot.governance import Docket, Effect, Role, Source
from tests.support.cli import moot
from tests.support.server import Server, completion

RULES = """# Refunds

1. A refund of up to 50.00 needs no approval.
2. A larger refund needs a supervisor's approval.
3. Nothing is refunded to the country NO.
"""
SMALL = """@id("small") @rule("1")
permit (principal, action == Action::"refund", resource) when { context.arguments.cents <= 5000 };
"""
LARGE = """@id("large") @rule("2")
permit (principal, action == Action::"refund", resource)
when { context.approved && context.groups.contains("supervisors") };
"""
EMBARGO = """@id("embargo") @rule("3")
forbid (principal, action == Action::"refund", resource) when { context.arguments.country == "NO" };
"""
GOOD = SMALL + LARGE + EMBARGO
PRESENT = SMALL.replace("5000", "2000") + LARGE
EXAMPLES = """cents,country,groups,expect
1200,DE,,allowed
5000,DE,,allowed
5001,DE,,needs approval
9000,FR,supervisors,allowed
9000,FR,support,denied
1200,NO,,denied
"""


def refund(action, *, folder):
    (folder / f"paid-{action.case}").touch()


def refunded(action, *, folder):
    return (folder / f"paid-{action.case}").exists()


class Shop:
    def __init__(self, folder, **setup):
        self.folder, self.out, self.setup = folder, folder / "rules.policy.moot", setup
        (folder / "rules.md").write_text(RULES)
        (folder / "examples.csv").write_text(EXAMPLES)
        with self.open() as docket:
            groups = {"lead": "supervisors", "officer": "policy-owners", "helpdesk": "policy-owners"}
            self.secrets = {name: docket.enrol(name, groups=[group]) for name, group in groups.items()}

    def open(self, policy=PRESENT, arguments=None):
        effect = Effect(name="refund", arguments=arguments or {"cents": int, "country": str}, run=refund, done=refunded)
        roles = [
            Role(name="clerk", owner="helpdesk", reads={"order": "*"}, actions=["refund"]),
            Role(name="reader", owner="research"),
        ]
        return Docket(self.folder / "docket", roles=roles, policy=policy, effects=[effect], **self.setup)

    def draft(self, *flags, examples="examples.csv"):
        return moot(
            "policy", "draft", "rules.md", "--docket", "docket", "--examples", examples, *flags, cwd=self.folder
        )

    def check(self, policy, *flags, **options):
        (self.folder / "own.cedar").write_text(policy)
        return self.draft("--from", "own.cedar", *flags, **options)

    def review(self, policy, **options):
        done = self.check(policy, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def sign(self, *words, approver="officer", secret=None):
        secret = {"MOOT_SECRET": secret or self.secrets[approver]}
        return moot("policy", *words, "--docket", "docket", "--approver", approver, cwd=self.folder, env=secret)

    def adopt(self, **options):
        return self.sign("adopt", self.out, **options)

    def audit(self):
        return json.loads(moot("audit", self.folder / "docket", "--json").stdout)


def propose(docket, name, cents, country="DE"):
    case = docket.open(name, task="Refund?", sources=[Source("order", "An order.", "internal")])
    case.propose("clerk", "refund", {"cents": cents, "country": country}, purpose="Refund.")
    return case


class Model(Server):
    """A server that gives these replies in turn, and then repeats the last."""

    def __init__(self, *replies, finish="stop"):
        self.prompts = []

        def reply(body):
            self.prompts.append("\n".join(message["content"] for message in body["messages"]))
            answer = completion(replies[min(len(self.prompts), len(replies)) - 1], model=body["model"])
            answer["choices"][0]["finish_reason"] = finish
            return answer

        super().__init__(reply)

    @property
    def flags(self):
        return "--model", "openai/drafter", "--base-url", self.url
