from pathlib import Path


def note(line):
    with Path(__file__).with_name("effects.log").open("a") as file:
        file.write(f"{line}\n")


def successor(number: int, step: int = 1) -> int:
    """Give the number that follows."""
    note(f"successor {number}")
    return number + step


async def unlucky(number: int) -> str:
    """Fail every time."""
    note(f"unlucky {number}")
    raise ValueError("There is no such record.")
