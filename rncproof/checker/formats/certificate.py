"""A certificate (section 4): its model, its claim, and which evidence it holds."""

from ..boxes import Bounds, common, point
from ..errors import limit
from .circuit import Circuit
from .document import Node
from .machine import Machine
from .model import Model

MAX_PRECISION = 8192

PARTS = "automaton", "circuit", "identity", "invariant", "cascade", "words", "max_length"
SINCE = {"circuit": 2, "max_length": 2, "source": 3, "question": 3}  # The version with each key.
QUESTIONS = "assume", "require", "env"


def parts_needed(node: Node) -> list[str]:
    """Those of PARTS that a certificate has, by its kind of evidence."""
    verdict = node.get("verdict").among(("proved", "refuted"), "proved or refuted")
    given = [key for key in PARTS if not node.get(key).is_null()]
    if verdict == "proved":
        if "circuit" in given:
            return ["circuit", "invariant"]
        if "cascade" in given:
            return ["automaton", "invariant", "cascade", "identity"]
        return ["automaton", "invariant", *(["max_length"] if "max_length" in given else [])]
    words = node.get("words")
    if "circuit" in given:
        words.need(len(words.items()) == 1, "one word, as the certificate has a circuit")
        return ["circuit", "words"]
    words.need(len(words.items()) in (1, 2), "one or two words")
    return ["automaton" if len(words.items()) == 1 else "identity", "words"]


class Header:
    """All of a certificate but its `invariant`, `cascade` and `words`."""

    def __init__(self, node: Node) -> None:
        keys = "format", "verdict", "model", "options", "precision", "coordinates"
        fields = node.fields(*keys, optional=[*PARTS, "source", "question"])
        _, _, model, options, precision, coordinates = fields
        self.version = node.version("certificate")
        self.model = Model(model)
        model.since(self.model.version, self.version)
        self.precision = limit(precision.natural(1), MAX_PRECISION, "the precision")
        self.coordinates = coordinates.permutation(self.model.state)

        noise, float32, ignore_empty = options.fields("noise", "float32", "ignore_empty")
        self.noise, self.float32 = noise.number(), float32.boolean()
        noise.need(self.noise >= 0, "at least 0")
        self.ignore_empty = ignore_empty.boolean()
        ignore_empty.need(self.ignore_empty or self.model.empty_word, "true, by `empty_word`")

        for key in filter(node.has, SINCE):
            node.get(key).since(SINCE[key], self.version)
        self.parts = parts_needed(node)
        for key in PARTS:
            needed = key in self.parts
            node.get(key).need(node.get(key).is_null() != needed, "given" if needed else "absent")

        self.max_length = node.get("max_length").natural() if "max_length" in self.parts else None
        self.identity: str | None = None
        if "identity" in self.parts:
            self.identity = node.get("identity").among(self.model.alphabet, "a letter")
        self.specification = self.read_specification(node)
        self.sources = read_sources(node.get("source"))
        self.question = read_question(node.get("question"))

    def read_specification(self, node: Node) -> Machine | Circuit | None:
        if "automaton" in self.parts:
            machine = Machine(node.get("automaton"), self.model.alphabet)
            if machine.version > 1:
                node.get("automaton").since(3, self.version)
            return machine
        if "circuit" in self.parts:
            circuit, signals = Circuit(node.get("circuit")), node.get("circuit").get("signals")
            same = circuit.signals == self.model.signals
            signals.need(same, "the model's `signals`, in the same order")
            return circuit
        return None

    def start(self) -> Bounds:
        return point(self.model.state[x] for x in self.coordinates)

    def scale_with(self, denominator: int) -> int:
        """The common denominator of the states (section 8), given that of the evidence."""
        written = common([self.model.scale, self.noise.denominator, denominator])
        return common([1 << self.precision, 2 * written])  # The 2 is for midpoints.


def read_sources(node: Node) -> list[tuple[str, str]]:
    """The path and digest of each file."""
    if node.is_null():
        return []
    files = [node.fields("path", "sha256", optional=["others"])]
    if not node.get("others").is_null():
        files += [other.fields("path", "sha256") for other in node.get("others").items()]
    return [(path.string(), digest.string()) for path, digest in files]


def read_question(node: Node) -> dict[str, str]:
    if node.is_null():
        return {}
    node.fields(optional=QUESTIONS)
    return {key: node.get(key).string() for key in QUESTIONS if not node.get(key).is_null()}
