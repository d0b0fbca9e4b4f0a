"""Machines and formulas for the compiler's tests."""

from rncproof import Moore
from rncproof.automata.algebra import minimise
from rncproof.automata.periodicity import find_cycle


def random_machine(random, labels=("0", "1")):
    """A minimal aperiodic machine with 3 to 6 states. The last letter is often an identity."""
    while True:
        size, letters = random.randint(3, 6), "abcd"[: random.randint(2, 4)]
        columns = [
            [random.choice([q, random.randrange(size)]) for q in range(size)] for _ in letters
        ]
        if random.random() < 0.4:
            columns[-1] = list(range(size))
        outputs = [random.choice(labels) for _ in range(size)]
        machine = minimise(Moore(letters, 0, list(zip(*columns, strict=True)), outputs))
        if machine.size >= 3 and find_cycle(machine) is None:
            return machine


def random_formula(random, depth):
    if depth == 0:
        return random.choice(["p", "q", "r", "p", "q", "start"])
    operator = random.choice(["!", "Y", "WY", "O", "H", "&", "|", "->", "<->", "S", "P"])
    operand = random_formula(random, depth - 1)
    if operator in ("!", "Y", "WY", "O", "H"):
        return f"{operator}({operand})"
    return f"({operand}) {operator} ({random_formula(random, random.randrange(depth))})"


def counter(top, exactly):
    """At least, or exactly, `top` ones."""
    last = top + exactly
    rows = [[q, min(q + 1, last)] for q in range(last + 1)]
    return Moore("01", 0, rows, [str(int(q == top)) for q in range(last + 1)])


def grid(side):
    """Walls all round; the goal is the far corner."""
    cells = [(x, y) for y in range(side) for x in range(side)]
    moves = {"left": (-1, 0), "right": (1, 0), "down": (0, -1), "up": (0, 1), "stay": (0, 0)}
    rows = [
        [
            cells.index((x + dx, y + dy) if (x + dx, y + dy) in cells else (x, y))
            for dx, dy in moves.values()
        ]
        for x, y in cells
    ]
    return Moore(tuple(moves), 0, rows, [str(int(cell == cells[-1])) for cell in cells])
