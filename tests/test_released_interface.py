"""A program written against release 0.1.0 keeps working. Additions are allowed.

`interface.json` is what this file prints when run as a script with that release installed.
"""

import dataclasses
import inspect
import json
from argparse import ArgumentParser
from enum import Enum
from importlib import import_module
from pathlib import Path

import pytest

import rncproof

ROOT = Path(__file__).resolve().parents[1]
FROZEN = ROOT / "tests/data/formats/0.1.0/interface.json"
MODULES = ("rncproof", "rncproof.checker", "rncproof.torch")
COMMANDS = "analyse certify check compile convert export neuron paper report run"
PROTOCOLS = {"__bool__", "__str__", "__len__", "__iter__", "_repr_html_", "_repr_svg_"}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters(function):
    """The name, kind and default of each; the default is None where there is none."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def describe(thing):
    if not inspect.isclass(thing):
        return {"members": [], "calls": {"": parameters(thing)}}
    ours = [base for base in thing.__mro__ if base.__module__.startswith("rncproof")]
    names = {name for base in ours for name in vars(base)}
    members = {name for name in names if not name.startswith("_") or name in PROTOCOLS}
    methods = [name for name in sorted(members) if inspect.isroutine(getattr(thing, name))]
    # A cached property passes for a routine, but cannot be called.
    calls = {n: parameters(getattr(thing, n)) for n in methods if callable(getattr(thing, n))}
    if "__init__" in names:
        calls[""] = parameters(thing)
    if dataclasses.is_dataclass(thing):
        members |= {field.name for field in dataclasses.fields(thing)}
    if issubclass(thing, BaseException):
        members |= {f"caught as {base.__name__}" for base in thing.__mro__}
    if issubclass(thing, Enum):
        members, calls = {f"value {member.value}" for member in thing}, {}
    return {"members": sorted(members), "calls": calls}


def exported(module):
    loaded = import_module(module)
    return {name: describe(getattr(loaded, name)) for name in loaded.__all__}


def returned():
    """The classes that are not exported, but whose objects a caller is handed."""
    cases = ROOT / "tests/data/cases"
    analysis = rncproof.analyse(rncproof.Regex("(abab)*"))
    (claim,) = rncproof.reproduce_paper("Example 1")
    (word,) = rncproof.certify(ROOT / "examples/latch.json", ROOT / "examples/latch.dot").words
    latch = rncproof.load_model(cases / "latch-holds.json")
    objects = {
        "Analysis.cycle": analysis.cycle,
        "Analysis.bounds": rncproof.analyse(rncproof.Formula("O p")).bounds,
        "ClaimResult.checks": claim.checks[0],
        "ClaimResult.method": claim.method,
        "ClaimResult.status": claim.status,
        "Model.step": latch.step[0],
        "Model.output, thresholds": latch.output,
        "Model.output, argmax": rncproof.load_model(ROOT / "examples/good.json").output,
        "Neuron.fixpoints": rncproof.describe_neuron(2, 0).fixpoints[0],
        "Result.words": word[0],
        "decompose": rncproof.decompose(rncproof.Formula("O p")),
    }
    return {name: describe(type(value)) for name, value in objects.items()}


def arguments(command):
    """Each flag, and each positional argument by its place."""
    parser = ArgumentParser(add_help=False)
    import_module(f"rncproof.cli.commands.{command}").add_arguments(parser)
    places = [action for action in parser._actions if not action.option_strings]
    return {
        name: {
            "values": action.nargs,
            "default": action.default,
            "required": action.required,
            "choices": action.choices and list(action.choices),
        }
        for action in parser._actions
        for name in action.option_strings or [f"argument {places.index(action) + 1}"]
    }


def broken_calls(then, now):
    """The ways of calling with the parameters `then` that the parameters `now` would change."""
    current = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(then):
        if name not in current:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = current.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is now {new_kind}"
        elif kind in POSITIONAL and new_place != place:
            yield f"{name} has moved"
        if default not in (None, new_default):
            yield f"{name} now defaults to {new_default}"
    for name, (_, kind, default) in current.items():
        if default is None and not kind.startswith("VAR_"):
            yield f"{name} is new and required"


def broken_names(then, now):
    for name, old in then.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        yield from (f"{name} has lost {m}" for m in old["members"] if m not in now[name]["members"])
        for method, signature in old["calls"].items():
            faults = broken_calls(signature, now[name]["calls"].get(method, []))
            yield from (f"{name}.{method}: {fault}" for fault in faults)


def broken_arguments(then, now):
    for name, old in then.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        new = now[name]
        widened = not name.startswith("-") and old["values"] is None and new["values"] in ("+", "?")
        if new["values"] != old["values"] and not widened:
            yield f"{name} takes another number of values"
        # No output depends on the number of processes.
        if new["default"] != old["default"] and name != "--jobs":
            yield f"{name} has another default"
        if new["required"] and not old["required"]:
            yield f"{name} is now required"
        if new["choices"] and not (old["choices"] and set(old["choices"]) <= set(new["choices"])):
            yield f"{name} has fewer choices"
    yield from (
        f"{name} is new and required" for name in now.keys() - then if now[name]["required"]
    )


@pytest.fixture(scope="module")
def released():
    return json.loads(FROZEN.read_bytes())


@pytest.mark.parametrize("module", MODULES)
def test_exported_names(module, released):
    if module == "rncproof.torch":
        pytest.importorskip("torch")
    assert list(broken_names(released[module], exported(module))) == []


def test_returned_objects(released):
    assert list(broken_names(released["returned"], returned())) == []


@pytest.mark.parametrize("command", COMMANDS.split())
def test_command_arguments(command, released):
    assert list(broken_arguments(released[f"rncproof {command}"], arguments(command))) == []


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, c=2, d=3, *, e=4: 0, []),
        (lambda a, b=1: 0, ["c is gone"]),
        (lambda a, d=0, b=1, *, c=2: 0, ["b has moved"]),
        (lambda a, *, b=1, c=2: 0, ["b is now KEYWORD_ONLY"]),
        (lambda a, b=1, *, c=3: 0, ["c now defaults to 3"]),
        (lambda a, b=1, *, c=2, d: 0, ["d is new and required"]),
    ],
)
def test_only_an_addition_passes_for_the_same_call(changed, faults):
    assert list(broken_calls(parameters(lambda a, b=1, *, c=2: 0), parameters(changed))) == faults


if __name__ == "__main__":
    interface = {module: exported(module) for module in MODULES} | {"returned": returned()}
    interface |= {f"rncproof {command}": arguments(command) for command in COMMANDS.split()}
    sections = (
        f"{json.dumps(title)}: {{\n"
        + ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in part.items())
        for title, part in interface.items()
    )
    print("{" + "\n},\n".join(sections) + "\n}}")
