import subprocess
import sys

import pytest

from moot.sandbox import algebra
from moot.sandbox.algebra import AlgebraClient

SAME = [
    (
        r"\frac{1}{2}",
        "0.5",
        r"\dfrac12",
        "1/2",
        r"\sin 30^\circ",
        r"\frac{\sqrt{2}}{\sqrt{8}}",
        "2^{-1}",
        r"\cos(\pi/3)",
    ),
    (r"2\sqrt{2}", r"\sqrt8", "2√2", "sqrt(8)", "2^{3/2}", "2**1.5", r"2\sqrt{2} \text{ cm}", r"\sqrt{8} \approx 2.83"),
    (r"\frac{\pi}{2}", "pi/2", "π/2", r"0.5\pi", r"\arcsin(1)"),
    (
        "6",
        "2(3)",
        "3!",
        r"\binom{4}{2}",
        r"\log_2 64",
        "x = 6",
        r"6^\circ",
        r"\$6.00",
        "6 inches",
        r"\sqrt{12}\sqrt{3}",
        "2 + 4 = 6",
    ),
    ("0", r"\sin^2 x + \cos^2 x - 1", r"(1+\sqrt2)^2 - 3 - 2\sqrt2"),
    ("-2", r"\sqrt[3]{-8}", "2i^2"),
    ("n(n+1)", "n^2+n", "n² + n", r"\frac{n^3-n}{n-1}"),
    (r"x\sqrt{x}", r"\sqrt{x^3}", "x^{1.5}"),
    ("|x|", r"\sqrt{x^2}"),
    ("2^{n+1}", r"2\cdot 2^n"),
    (r"\cot x", r"\frac{\cos x}{\sin x}", "1/tan(x)"),
    ("2i", "(1+i)^2", r"2e^{i\pi/2}"),
    (r"1\frac{4}{5}", "1.8", r"\frac95"),
    ("10080", r"10,\!080", "10,080", "1.008e4", r"1.008\times10^4"),
    (r"1 \pm \sqrt{2}", r"1-\sqrt2, 1+\sqrt2", r"\{1+\sqrt2, 1-\sqrt2\}"),
    ("1,-2", "-2, 1", r"x=1 \text{ or } x=-2", r"1 \text{ and } -2"),
    ("(1,2)", r"\left( 1, \frac42 \right)", "y=2, x=1", r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", "(x,y)=(1,2)"),
    ("[-2,7)", r"x \in [-2, 7)", r"-2 \le x < 7", r"7 > x \geq -2"),
    (r"(-\infty,2)\cup(3,\infty)", "(3,∞) U (-∞,2)", r"x<2 \text{ or } x>3", r"(-\infty,2)\cup(3,+\infty)"),
    ("5x-7y+4=0", "-10x+14y=8"),
    (r"\begin{pmatrix}1&0\\0&1/2\end{pmatrix}", r"\begin{bmatrix} 1 & 0 \\ 0 & 0.5 \end{bmatrix}"),
    (r"\text{east}", "East"),
    (r"\text{(B)}", "B"),
    ("7^{7^{7^{7}}}", "7^{7^{7^7}}"),
    ("2^{5000}", "4^{2500}"),
    (
        "2600",
        r"2.6 \times 10^3 \mathrm{kJ} \mathrm{mol}^{-1}",
        r"2600\,\text{J}\cdot\text{K}^{-1}\,\text{mol}^{-1}",
        "2600 kJ/mol",
        "2600 m/s^2",
        r"2600\,\mathrm{m\,s^{-2}}",
        r"2600^\circ\text{C}",
        r"2600\,\mu\text{F}",
        r"2600~{\rm kg}",
        "2600 kPa",
    ),
]
DIFFERENT = [
    ("(1,2)", "(2,1)"),
    ("(1,2)", "[1,2]"),
    ("(1,100)", "1100"),
    ("1,1,2", "1,2"),
    ("|x|", "x"),
    ("x", "y"),
    ("R^2", "r^2"),
    ("x+y", "2x"),
    ("x=5", "y=5"),
    ("x>3", r"x\ge 3"),
    ("52_8", "52_9"),
    (r"\text{east}", r"\text{seat}"),
    (r"\pi", "3.14"),
    (r"\sqrt2", "1.414214"),
    ("2^{200}", "2^{200}+1"),
    (r"\frac{\sqrt2}{3^{200}}", r"\frac{\sqrt2}{3^{201}}"),
    (r"\frac{\sqrt2}{3^{200}}", "0"),
    (r"\infty", r"-\infty"),
    ("2", r"2 \text{ million}"),
    ("2", r"2\text{ or more} + x"),
    ("4:30", "2:15"),
    ("(10^{10})!", "1"),
    (r"\frac{1}{0}", r"\frac{2}{0}"),
    ("1+i", "1-i"),
    ("2", "2 mg"),
    ("2", "2 V"),
    (r"\frac13", r"\frac{1}{3} mL^2"),
    (r"\frac12", r"\frac{1}{2} MV^2"),
    ("2", "2 kJ + x"),
]


@pytest.mark.parametrize("forms", SAME, ids=lambda forms: forms[0])
def test_equal_answers_are_right_and_share_a_vote(grading, forms):
    votes = {form: grading.read("math", f"\\boxed{{{form}}}").vote for form in forms}
    assert len(set(votes.values())) == 1, votes
    assert all(grading.right("math", f"\\boxed{{{form}}}", forms[0]) for form in forms)


@pytest.mark.parametrize(("gold", "actual"), DIFFERENT)
def test_unequal_answers_are_wrong(grading, gold, actual):
    assert not grading.right("math", f"\\boxed{{{actual}}}", gold)
    assert not grading.right("math", f"\\boxed{{{gold}}}", actual)


@pytest.mark.parametrize(
    ("gold", "reply"),
    [
        ("y=2x+3", r"\boxed{2x - y + 3 = 0}"),
        ("52_8", r"\boxed{52}"),
        (r"\frac13", r"\boxed{0.333333}"),
        (r"25\%", r"\boxed{0.25}"),
        ("2,3", r"The roots are $\boxed{2}$ and $\boxed{3}$."),
        ("2,3", r"So $x = \boxed{2}$ or $x = \boxed{3}$."),
        ("2,3", "The answer is $x = 2$ or $x = 3$."),
        (r"\frac12", "The answer is $\\frac{1}{2}$, since $n = 4$."),
        (r"\frac12", "Final answer:\n\\[\n\\frac{1}{2}\n\\]"),
        (r"\frac12", "The answer is 1/2 or 0.5."),
        (r"\frac12", "Adding up, we get\n$$\np = \\frac{1}{2}.\n$$"),
        (r"\sqrt2", r"\boxed{\sqrt{2}}. So the answer is approximately 1.41."),
        ("x^2+1", "The answer is x^2 + 1 because it has no roots."),
        ("x^2+1", "**Answer:** x^2+1"),
        ("x^2+1", "x^2+1"),
        ("x^2+1", "So the polynomial is x^2+1."),
        ("x^2+1", "\\boxed{x^2+1}\nThe answer is a polynomial."),
        ("12", "There are 12 ways."),
        ("12", "The answer is 12 ways."),
        ("5", r"$\boxed 5$"),
        (r"\{1,2\}", r"\boxed{\{2,1\}}"),
        (r"\frac12", r'{"answer": "\frac{1}{2}"}'),
        (r"\text{even}", "Answer: even"),
    ],
)
def test_mathematics_is_found_in_prose(grading, gold, reply):
    assert grading.right("math", reply, gold)


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{2} or \boxed{3}",
        "The answer is either $\\pi$ or $2\\pi$.",
        r"\boxed{}",
        "I cannot solve $x^2 = 2$.",
        r"\boxed{\frac{1}{2",
    ],
)
def test_no_mathematics_is_guessed(grading, reply):
    assert grading.read("math", reply).answer is None


async def test_an_expression_that_takes_too_long_costs_only_itself(monkeypatch):
    worker = AlgebraClient()
    try:
        assert await worker.evaluate("1+1") == "2"
        with monkeypatch.context() as patch:
            patch.setattr(algebra, "_WALL_SECONDS", 0.2)
            assert await worker.evaluate("((99999^{99999})^{99999})^{99999}") == ""
        assert await worker.evaluate("2+2") == "4"
    finally:
        worker.close()


def test_sympy_stays_out_of_the_main_process():
    script = (
        "import asyncio, sys; from moot.grading.grader import Grader; from moot.records.question import Question\n"
        "print(asyncio.run(Grader().read('Answer: 1/2', Question(id='', kind='math', text=''))).vote, 'sympy' in "
        "sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1/2 False\n"
