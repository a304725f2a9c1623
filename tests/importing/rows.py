"""Rows in the plain format, with a known truth."""

TOKENS = {"input_tokens": 10, "output_tokens": 10}


def turn(task, arm, agent, round, right=True, **more):
    reply = f"Thought {task}.{arm}.{agent}.{round}.\nAnswer: {task + 1 + (not right)}"
    task_cells = {"task": f"t{task}", "question": f"What is {task} plus one?", "gold": task + 1}
    return task_cells | {"arm": arm, "agent": agent, "round": round, "reply": reply} | more


def team(tasks=40, **more):
    """Three agents and two rounds: all wrong on odd tasks at first, and all right in the end."""
    return [
        turn(task, "team", agent, round, round == 1 or task % 2 == 0, **more)
        for task in range(tasks)
        for round in range(2)
        for agent in range(3)
    ]


def pool(samples, tasks=40, **more):
    """Right on even tasks alone."""
    return [turn(task, "solo", n, 0, task % 2 == 0, **more) for task in range(tasks) for n in range(samples)]
