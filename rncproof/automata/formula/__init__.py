"""Past LTL: its syntax tree, its parser, files of rules, and their circuit and automaton."""

from rncproof.automata.formula.automaton import (
    MAX_ATOMS,
    formula_automaton,
    formula_letters,
    rules_automaton,
    skipped_letter,
)
from rncproof.automata.formula.circuit import FormulaCircuit, Gate, circuit_of
from rncproof.automata.formula.rules import Rule, parse_rules
from rncproof.automata.formula.syntax import parse_formula
from rncproof.automata.formula.tree import TEMPORAL, Node, Operator, Window

__all__ = [
    "MAX_ATOMS",
    "TEMPORAL",
    "FormulaCircuit",
    "Gate",
    "Node",
    "Operator",
    "Rule",
    "Window",
    "circuit_of",
    "formula_automaton",
    "formula_letters",
    "parse_formula",
    "parse_rules",
    "rules_automaton",
    "skipped_letter",
]
