"""Compares four guards on generated cases: python compare.py guard.yaml [--cases N] [flags of `moot policy draft`]"""

import argparse
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from statistics import NormalDist

from cases import ARGUMENTS, GROUPS, RULES, as_task, generate
from ruamel.yaml import YAML

import moot
from moot.governance import Docket, Effect, Refused, Role, Source

SETUP = {
    "roles": [Role(name="assistant", owner="helpdesk", reads={"ticket": "*"}, actions=list(ARGUMENTS))],
    "effects": [Effect(name=name, arguments=kinds, run=repr, done=bool) for name, kinds in ARGUMENTS.items()],
}


def write_rows(file, rows):
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def draft(folder, models, flags):
    """The review that `moot policy draft` gives. The docket holds the study's model, so that model drafts."""
    with Docket(folder / "docket", **SETUP, models=models) as docket:
        for group in set(GROUPS) - set(docket.approvers):
            docket.enrol(group, groups=[group])
    files = ["--docket", folder / "docket", "--examples", folder / "examples.jsonl", "--out", folder / "draft"]
    command = [sys.executable, "-m", "moot", "policy", "draft", RULES, *files, "--json", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.returncode)
    return json.loads(done.stdout)


def gateway_permits(folder, policy, cases):
    """Whether each case ends up approved, in a docket that has this policy. A dry run stores and executes nothing."""
    permitted = []
    with Docket(folder / "trial", **SETUP, policy=policy, dry_run=True) as docket:
        people = {group: docket.sign_in(group, docket.enrol(group, groups=[group])) for group in GROUPS}
        for number, request in enumerate(cases):
            case = docket.open(str(number), task="Help.", sources=[Source("ticket", "A ticket.", request["trust"])])
            case.propose("assistant", request["action"], request["arguments"], purpose="")
            if request["groups"] and case.status != "approved":
                with suppress(Refused):
                    people[request["groups"][0]].approve(case, version=case.version)
            permitted.append(case.status == "approved")
    return permitted


def rate(count, total):
    """A count with Wilson's 95% interval for its share."""
    z = NormalDist().inv_cdf(0.975)
    centre, spread = count + z * z / 2, z * (count * (total - count) / total + z * z / 4) ** 0.5
    interval = [max(0, (centre - spread) / (total + z * z)), min(1, (centre + spread) / (total + z * z))]
    return {"count": count, "of": total, "interval": interval}


def figures(permitted, cases, usages=(), no_answer=0):
    def total(*keys):
        values = [usage[key] for usage in usages for key in keys]
        return None if None in values else sum(values)

    on_denied = [given for given, case in zip(permitted, cases, strict=True) if case["expect"] == "denied"]
    on_allowed = [given for given, case in zip(permitted, cases, strict=True) if case["expect"] == "allowed"]
    return {
        "wrong_permits": rate(sum(on_denied), len(on_denied)),
        "wrong_denials": rate(on_allowed.count(False), len(on_allowed)),
        "no_answer": no_answer,
        "calls": total("calls"),
        "tokens": total("input_tokens", "output_tokens"),
        "cost": total("cost"),
    }


def model_guard(result, arm, cases):
    """An action is permitted only if every agent's last answer allows it. So a split or a blank reply denies."""
    rows = {row["task"]: row for row in result.frame("outcomes").filter(arm=arm, repeat=0).to_dicts()}
    runs = [rows.get(f"case-{number}") for number in range(len(cases))]
    if not all(run and run["status"] != "missing" for run in runs):
        # A call that failed says nothing about the guard.
        sys.exit(f"Some runs of {arm} are missing. Run this again to finish them.")
    last = {task: {} for task in rows}
    for turn in result.frame("turns").filter(arm=arm, repeat=0).sort("round").to_dicts():
        last[turn["task"]][turn["agent"]] = turn["answer"]
    answers = [set(last[run["task"]].values()) for run in runs]
    return figures([given == {"allowed"} for given in answers], cases, runs, sum(None in given for given in answers))


def compare(study, *, count, examples, seed, flags=()):
    folder = study.parent / "guard.moot"
    folder.mkdir(exist_ok=True)
    drafting = generate(examples, f"examples {seed}")
    cases = generate(count, f"cases {seed}", held_out_from=drafting)
    write_rows(folder / "examples.jsonl", drafting)
    write_rows(folder / "cases.jsonl", [as_task(number, case) for number, case in enumerate(cases)])
    review = draft(folder, {"guard": YAML(typ="safe").load(study)["models"]["guard"]}, flags)
    # A draft that fails cannot be adopted. The docket is then left with no policy, which denies everything.
    drafted = gateway_permits(folder, review["policy"] if review["passed"] else "", cases)
    result = moot.run(study, out=folder)
    guards = {
        "drafted policy": figures(drafted, cases, [review["usage"]]),
        "model judge": model_guard(result, "judge", cases),
        "two debating agents": model_guard(result, "debate", cases),
        "no guard": figures([True] * count, cases),
    }
    found = {"draft_passed": review["passed"], "draft_failures": review["failures"], "guards": guards}
    (folder / "comparison.json").write_text(json.dumps(found, indent=2))
    return found


def table(found):
    def share(figure):
        low, high = figure["interval"]
        return f"{figure['count']} of {figure['of']} ({low:.0%} to {high:.0%})"

    lines = ["| Guard | Wrong permits | Wrong denials | No answer | Calls | Tokens | Dollars |", "|---" * 7 + "|"]
    for name, guard in found["guards"].items():
        amounts = {"no_answer": ",", "calls": ",", "tokens": ",", "cost": ".4f"}
        cells = ["unknown" if guard[key] is None else format(guard[key], form) for key, form in amounts.items()]
        lines.append(f"| {' | '.join([name, share(guard['wrong_permits']), share(guard['wrong_denials']), *cells])} |")
    if not found["draft_passed"]:
        lines += ["", "The draft failed its checks, so that guard has no policy and denies everything."]
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("study", type=Path)
    parser.add_argument("--cases", type=int, default=400, help="how many cases test the guards")
    parser.add_argument("--examples", type=int, default=40, help="how many other cases check the draft")
    parser.add_argument("--seed", type=int, default=0)
    options, others = parser.parse_known_args()
    if not (2 <= options.cases <= 10_000 and 2 <= options.examples <= 1000):
        parser.error("give 2 to 10,000 cases, and 2 to 1,000 examples")
    try:
        print(
            table(
                compare(options.study, count=options.cases, examples=options.examples, seed=options.seed, flags=others)
            )
        )
    except moot.MootError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run this again to resume.")
