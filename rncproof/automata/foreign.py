"""Formats of other tools that are not read, so that they can be refused by name."""

import re

_XML = r"(?:<\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE[^>]*>\s*)*+"

# How each begins, after any comments.
_OPENINGS = {
    "a never claim of Spin": r"never\b[^\n{:]*\s*\{",
    "ltl2dstar's format": r"(?:DRA|DSA|NBA) v2 explicit",
    "LBTT's format": r"[0-9]+ +[0-9]+[st]*\s+[0-9]+ +[01](?: +[0-9]+)*(?: +-1)?[ \t]*[\r\n]"
    r"(?:.*?[\r\n])?-1[ \t]*(?:[\r\n]|\Z)",
    "the BA format of RABIT": r"(?:\[[^\s\"\[\]]+\]\s+)?[^\s,\"{]+, *\[?[\w ]+\]? *-> *\[?\w",
    "Timbuk's format": r"Ops\s[^\r\n]*\s+Automaton\s",
    "the format of Mata or FAdo": r"@(?:[DNA]FA|Transducer)",
    "Grail's format": r"\(START\)\s*\|-",
    "Aldebaran's format": r"des\s*\(",
    "AIGER": r"a[ai]g [0-9]+ [0-9]",
    "KISS2": r"\.(?:i|model|start_kiss)\s",
    "a model of NuSMV": r"MODULE\s+\w+\s*[\r\n(]",
    "TLSF": r"INFO\s*\{",
    "MONA's text": r"MONA (?:DFA|v[0-9])|DFA for formula",
    "a Mermaid diagram": r"stateDiagram|flowchart [A-Z]{2}\s|graph (?:LR|RL|T[BD]|BT)\s++[^{]",
    "PlantUML": r"@startuml",
    "GML": r"graph\s*\[",
    "TikZ": r"\\(?:documentclass|begin\{tikzpicture)",
    "YAML": r"%YAML|---\s",
    "GraphML": _XML + "<graphml",
    "SCXML": _XML + "<scxml",
    "a model of UPPAAL": _XML + "<nta",
    "PNML": _XML + "<pnml",
    "an SVG picture": _XML + "<svg",
    "GOAL's format": _XML + r"<[sS]tructure[^>]*(?i:label-?on)=",
    "the format of JFLAP 8": _XML + r"<structure\s+type=",
}


def foreign_format(text: str, suffix: str) -> str | None:
    """The name of the format of a text without leading comments, if it is one of these."""
    if suffix in (".yaml", ".yml"):
        return "YAML"
    return next((name for name, start in _OPENINGS.items() if re.match(start, text, re.S)), None)
