"""Watching and changing the imported checker, without changing a file."""

import inspect
import sys
from functools import cached_property, partial, reduce
from importlib import import_module
from itertools import dropwhile
from pathlib import Path
from pkgutil import walk_packages
from types import CodeType

PACKAGE = "rncproof.checker"


class Checker:
    """Its modules are named by their paths, such as formats/model."""

    def __init__(self):
        folder = Path(import_module(PACKAGE).__file__).parent
        for found in walk_packages([str(folder)], f"{PACKAGE}."):
            if not found.name.endswith("__main__"):  # It runs only in processes of its own.
                import_module(found.name)
        # `sys.modules` lists a module after those that it imports, so they can run in this order.
        self.modules = {
            Path(module.__file__).relative_to(folder).with_suffix("").as_posix(): module
            for name, module in sys.modules.items()
            if f"{name}.".startswith(f"{PACKAGE}.")
        }
        self.names = {module.__file__: name for name, module in self.modules.items()}
        self.sources = {
            name: Path(file).read_text(encoding="utf-8") for file, name in self.names.items()
        }
        self.codes = {name: self.compile(name, source) for name, source in self.sources.items()}

    def compile(self, module, source):
        return compile(source, self.modules[module].__file__, "exec")

    def forget(self):
        """A remembered result would hide a call, or a mutant.

        The curves keep their tables, which are slow to make. One test makes them anew.
        """
        for curve in self.modules["curves"].CURVES.values():
            if getattr(curve, "formula", None) is None:
                getattr(curve, "tables", None)
        for module in self.modules.values():
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()

    def functions_called(self, action):
        """Pairs of a module and an outermost function or method."""
        self.forget()
        codes = set()
        sys.settrace(lambda frame, *_: codes.add(frame.f_code))
        try:
            action()
        finally:
            sys.settrace(None)
        ours = [code for code in codes if code.co_filename in self.names]
        return sorted({(self.names[c.co_filename], c.co_qualname.split(".<")[0]) for c in ours})

    def installer(self, module, code, function):
        """What puts a module's new code in place; quickly, if only `function`'s body differs."""
        if function is not None:
            old, new = find_function(self.modules[module], function), find_code(code, function)
            if old.__code__.co_freevars == new.co_freevars:
                return partial(setattr, old, "__code__", new)
        later = dropwhile(lambda entry: entry[0] != module, self.codes.items())
        return partial(self.run_again, dict(later) | {module: code})

    def run_again(self, codes):
        """Run these modules again, and point the tests at what they now define."""
        old = [(m, key, value) for m in self.modules.values() for key, value in vars(m).items()]
        for name, code in codes.items():
            exec(code, vars(self.modules[name]))
        new = {id(value): vars(module)[key] for module, key, value in old if callable(value)}
        # Small integers are shared objects, so a constant is matched by its name as well.
        constants = {(key, id(value)): vars(m)[key] for m, key, value in old if key.isupper()}
        for name, module in sys.modules.items():
            if name.startswith("tests."):
                for key, value in list(vars(module).items()):
                    vars(module)[key] = new.get(id(value), constants.get((key, id(value)), value))


def find_function(module, qualified_name):
    found = reduce(lambda owner, name: vars(owner)[name], qualified_name.split("."), module)
    if isinstance(found, classmethod):
        return found.__func__
    if isinstance(found, property):
        return found.fget
    return found.func if isinstance(found, cached_property) else inspect.unwrap(found)


def find_code(code, qualified_name):
    for name in qualified_name.split("."):
        (code,) = (x for x in code.co_consts if isinstance(x, CodeType) and x.co_name == name)
    return code
