"""Finding one network's tensors in a checkpoint, and the code that they belong to.

That code is the user's own module, or that of stable-baselines3 for a `RecurrentPPO`.
"""

import base64
import inspect
import json
import re
from argparse import Namespace
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file, made_by, require
from rncproof.interop.formats import is_tensor
from rncproof.interop.network import Array
from rncproof.interop.options import ImportOptions, names
from rncproof.interop.tensor_files import (
    Opaque,
    Stored,
    Unreadable,
    load_pt,
    parsed,
    quantised,
    unpickled,
    unzipped,
)
from rncproof.network.faults import did_you_mean

_FIRST = "(?:init|initial|start)"
HIDDEN_START, CELL_START = (
    re.compile(rf"(?:.*\.)?(?:{stem}_?0|{stem}_init|{_FIRST}_?{stem}(?:_state)?)")
    for stem in ("(?:h|hidden)", "(?:c|cell)")
)
# These do not say which part of an LSTM's state they are, and a scalar may well count epochs.
_VAGUE_START = re.compile(rf"(?:.*\.)?{_FIRST}(?:_?state)?")
_RECURRENCE = re.compile("weight_hh|state_weight$")
# Wrappers that put their own name before every key.
_WRAPPERS = ("module", "_orig_mod")
_USUAL_ENTRIES = ("model_state_dict", "state_dict", "model_state", "model", "net")
# Settings that an output in evaluation mode seldom depends on, but may: fast weights have an `lr`.
_RATE = re.compile(r"(^|[._])(lr|learning_rate|weight_decay|drop|dropout|epochs?)([._]|$)")
# Those, and the ones that it never depends on.
TRAINING_SETTING = re.compile(
    rf"{_RATE.pattern}|(^|[._])(optimi[sz]er|scheduler|batch_size|device|training|inplace)([._]|$)"
    r"|^(callbacks|loops|(grad_)?scaler)\."
)
_CONFIGURATION = re.compile(r"(\w*_)?(cfg|conf|config|args|hparams|settings)")
# The attributes in which PyTorch keeps a module's parts and hooks.
_INTERNAL = re.compile(r"_(parameters|modules|.*buffers|flat_weight|all_weights|.*hook)")
_HOOKS = ("_forward_pre_hooks", "_forward_hooks")
# What a layer's `get_extra_state` gave, which need not be a tensor.
_EXTRA_STATE = re.compile(r"(.*\.)?_extra_state")
_MAX_DEPTH, _MAX_VALUES = 32, 2_000_000
_SHOWN = 5

_POLICY = "sb3_contrib.common.recurrent.policies.RecurrentActorCriticPolicy"
_EXTRACTOR = "stable_baselines3.common.torch_layers.FlattenExtractor"
_ACTIVATIONS = {
    f"torch.nn.modules.activation.{name.replace('_', '')}": name.lower()
    for name in ("Tanh", "ReLU", "Sigmoid", "GELU", "SiLU", "ELU", "Leaky_ReLU")
}
# Old versions have layers that the actor shares with the critic, before its own.
_ACTOR = re.compile(r"(lstm_actor|mlp_extractor\.(shared|policy)_net\.\d+|action_net)\.\w+")


@dataclass(frozen=True)
class Checkpoint:
    # The network's tensors, by their names in it.
    tensors: Mapping[str, Any]
    ignored: Mapping[str, Any]
    # All that is no tensor, by dotted key.
    settings: Mapping[str, object]
    assumptions: tuple[str, ...]
    # What the keys of the network's entry begin with.
    prefix: str
    # The versions of its layers, by which a module may convert old weights as it loads them.
    versions: object


def open_checkpoint(content: object, options: ImportOptions) -> Checkpoint:
    if _is_module(content):
        content = {"model": content}
    if isinstance(content, list | tuple):
        content = {str(place): item for place, item in enumerate(content)}
    if not isinstance(content, Mapping):
        raise InputError(f"holds a {type(content).__name__}, and not a state dict")
    has_module = options.get("module") is not None
    leaves = dict(_leaves(content, has_module))
    if any("_packed_params" in key or "_all_weight_values" in key for key in leaves):
        raise quantised()
    found = {key: value for key, value in leaves.items() if is_tensor(value)}
    prefix = _entry(content, found, options.get("entry"))
    found |= {key: x for key, x in leaves.items() if has_module and _EXTRA_STATE.fullmatch(key)}
    chosen = [key for key in found if key.startswith(prefix)]
    keys = {unwrapped(key.removeprefix(prefix)): key for key in chosen}
    if len(keys) < len(chosen):
        raise InputError("has tensors whose names differ only by `module.` or `_orig_mod.`")
    notes = []
    if rest := dict.fromkeys(key.split(".")[0] for key in found if not key.startswith(prefix)):
        notes.append(
            f"The network is the entry {quoted(prefix[:-1])}, and does not use {listed(rest)}."
        )
    settings = {key: value for key, value in leaves.items() if key not in found}
    tensors = {name: found[key] for name, key in keys.items()}
    ignored: dict[str, Any] = {}
    for name in names(options, "ignore_tensors"):
        within = [key for key in (*tensors, *settings) if f"{key}.".startswith(f"{name}.")]
        if not within:
            hint = did_you_mean(name, [*tensors, *settings])
            raise InputError(f"--ignore-tensors: there is no {quoted(name)}{hint}")
        ignored |= {key: tensors.pop(key) for key in within if key in tensors}
        settings = {key: value for key, value in settings.items() if key not in within}
    versions = getattr(content.get(prefix[:-1], content), "_metadata", None)
    return Checkpoint(tensors, ignored, settings, tuple(notes), prefix, versions)


def _leaves(content: Mapping[Any, Any], modules: bool = False) -> Iterator[tuple[str, Any]]:
    """Each value by its dotted key. With `modules`, a pickled module gives all its attributes."""
    pending: list[tuple[str, Any, tuple[int, ...]]] = [("", content, ())]
    for _ in range(_MAX_VALUES):
        if not pending:
            return
        prefix, value, around = pending.pop()
        if isinstance(value, Namespace | SimpleNamespace):
            value = vars(value)
        is_extra = modules and _EXTRA_STATE.fullmatch(prefix[:-1])
        if isinstance(value, str) and value.startswith(("{", "[")) and not is_extra:
            value = parsed(value)
        if is_extra or not isinstance(value, Mapping | list | tuple):
            yield prefix[:-1], value
        elif id(value) not in around and len(around) < _MAX_DEPTH:
            items = _items(value, modules)[::-1]
            pending += [(f"{prefix}{key}.", item, (*around, id(value))) for key, item in items]
    raise InputError(f"holds more than the limit of {_MAX_VALUES:,} values")


def _items(value: Any, modules: bool) -> list[tuple[Any, Any]]:
    if not isinstance(value, Mapping):
        return [*enumerate(value), ("__len__", len(value))]
    if "param_groups" in value:
        return []  # An optimiser's state.
    if not _is_module(value):
        return [*value.items(), *(value.recipe.items() if isinstance(value, Opaque) else ())]
    parts = {**value["_parameters"], **value["_modules"]}
    if not parts and (not modules or "Dropout" in type(value).__name__):
        return [("__class__", type(value))]  # Such as a loss or an activation.
    if not modules:
        raise InputError(
            "holds a pickled module, and loading that could run code. Give --module FILE.py:NAME; "
            "or, if you trust it, give torch.load(FILE, weights_only=False) to rncproof.convert"
        )
    # Pruning and weight normalisation keep the weight of the last run as an attribute.
    computed = {re.sub("_(orig|g)$", "", key) for key in parts}
    own = {key: x for key, x in value.items() if not _INTERNAL.match(key) and key not in computed}
    own |= {key: _hooks(value.get(key, {})) for key in _HOOKS}
    # Loading would convert its parameters to the types of the new module.
    own |= {f"{key}.dtype": x.dtype for key, x in parts.items() if is_tensor(x)}
    return [("__class__", type(value)), *(own | value["_buffers"] | parts).items()]


def _hooks(table: Mapping[int, Any]) -> list[tuple[type, Any]]:
    """In order, each with its class if it is an object. Pruning shows in the tensors instead."""

    def prunes(hook: object) -> bool:
        return "_tensor_name" in hook if isinstance(hook, Opaque) else hasattr(hook, "_tensor_name")

    kept = (hook for hook in table.values() if not prunes(hook))
    return [(object if hasattr(hook, "__name__") else type(hook), hook) for hook in kept]


def _is_module(value: object) -> bool:
    return isinstance(value, Opaque) and {"_parameters", "_buffers", "_modules"} <= value.keys()


def _entry(content: Mapping[Any, Any], found: Mapping[str, Any], wanted: str | None) -> str:
    """What the keys of the network's tensors begin with."""
    marks = [*filter(_RECURRENCE.search, found)] or [x for x in found if x.endswith("weight")]
    entries = [
        str(key)
        for key, value in content.items()
        if isinstance(value, Mapping) and any(mark.startswith(f"{key}.") for mark in marks)
    ]
    if wanted is None and len(entries) > 1:
        raise InputError(f"holds the networks {listed(entries)}; choose one with --entry")
    if wanted is None and entries and _stands_alone(entries[0], found):
        wanted = entries[0]
    prefix = "" if wanted is None else f"{wanted}."
    if not any(key.startswith(prefix) for key in found):
        where = "" if wanted is None else f" under {quoted(wanted)}"
        hint = f"; there are some in {listed(entries)}" if entries else ""
        raise InputError(f"has no tensors{where}{hint}")
    return prefix


def _stands_alone(entry: str, tensors: Mapping[str, Any]) -> bool:
    """Whether the tensors beside this entry are only records of training, such as a loss."""
    return not any(
        key.endswith(".weight")
        or is_start(key, tensor.shape)
        or (tensor.shape and entry not in _USUAL_ENTRIES)
        for key, tensor in tensors.items()
        if not key.startswith(entry + ".") and not is_of_training(key)
    )


def is_start(name: str, shape: Collection[int]) -> bool:
    """Whether a tensor has one of the usual names of a learned start state."""
    named = HIDDEN_START.fullmatch(name) or CELL_START.fullmatch(name)
    return bool(named or (shape and _VAGUE_START.fullmatch(name)))


def is_of_training(name: str) -> bool:
    """Such as the class weights of a loss, or the count in an average of weights."""
    return re.search(r"(^|[._])(criterion|loss|losses|rng|n_averaged)([._]|$)", name) is not None


def unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def setting_of(key: str) -> str:
    """Without the parts that only a pickle has, such as `__class__` or a hook's place."""
    return re.sub(r"(\.__|(?<=_hooks)\.).*", "", key)


def listed(items: Collection[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(map(quoted, [*items][:_SHOWN])) + more


def array_of(name: str, tensor: Any) -> Array:
    """Its exact values, in its own type unless that is bfloat16."""
    if isinstance(tensor, Stored):
        return tensor.values
    if isinstance(tensor, Unreadable):
        raise InputError(f"{quoted(name)} is saved as a {tensor.dtype}, and not as a plain tensor")
    if getattr(tensor, "is_quantized", False):
        raise quantised()
    with blaming_the_file(f"the tensor {quoted(name)} is not a plain array of numbers"):
        if hasattr(tensor, "detach"):
            tensor = tensor.detach().cpu()
            tensor = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
        return np.asarray(tensor)


def pruned(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """With one weight in place of each pair that `torch.nn.utils.prune` saves."""
    result = dict(tensors)
    for name in (key.removesuffix("_orig") for key in tensors if key.endswith("_orig")):
        pair = name + "_orig", name + "_mask"
        if pair[1] in tensors and name not in tensors:
            weight, mask = (array_of(key, result.pop(key)) for key in pair)
            if mask.shape != weight.shape or not np.isin(mask, (0, 1)).all():
                raise InputError(f"{quoted(pair[1])} is not a mask of zeros and ones for it")
            result[name] = weight * mask
    return result


def loaded_module(checkpoint: Checkpoint, reference: object) -> Any:
    """The module that `FILE.py:NAME` makes, with the checkpoint's tensors as all of its own."""
    torch = require("torch", "torch")
    with torch.random.fork_rng(devices=[]):
        # What it draws must differ each time, or a weight that was not saved would pass for fixed.
        torch.default_generator.seed()
        module = made_by(str(reference), "--module")
    name = _name_in(reference)
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"--module: {name}() gives a {type(module).__name__}, and not a module")
    own = {unwrapped(key): key for key in module.state_dict()}
    has_masks = any(key.removesuffix("_orig") + "_mask" in own for key in own)
    saved = checkpoint.tensors if has_masks else pruned(checkpoint.tensors)
    holder = _holder(checkpoint, module)
    tensors = {
        key.removeprefix(holder): tensor
        for key, tensor in saved.items()
        if (key.startswith(holder) and key.removeprefix(holder) in own) or not is_of_training(key)
    }
    others = {key: tensors.pop(key) for key in [*tensors] if key not in own}
    faults = [
        f"{verb} {listed(keys)}"
        for verb, keys in (
            ("lacks", [key for key in own if key not in tensors]),
            ("has no use for", [key for key in others if not _has(module, key, others[key])]),
        )
        if keys
    ]
    if faults:
        raise InputError(f"does not fit {name}(): it {', and the module '.join(faults)}")
    differing = _differing_settings(checkpoint, module, reference)
    if keys := [key for key, is_for_training in differing.items() if not is_for_training]:
        raise saved_otherwise(keys, reference)
    state = OrderedDict((own[key], _loadable(key, x)) for key, x in tensors.items())
    vars(state)["_metadata"] = checkpoint.versions
    try:
        module.load_state_dict(state)
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2].strip()
        raise InputError(f"does not fit {name}(): {cause}") from None
    return module


def _loadable(key: str, value: Any, depth: int = 0) -> Any:
    """As `torch.load` gives it."""
    if is_tensor(value):
        return require("torch", "torch").tensor(array_of(key, value))
    if type(value) in (dict, OrderedDict) and depth < _MAX_DEPTH:
        return {name: _loadable(key, x, depth + 1) for name, x in value.items()}
    if type(value) in (list, tuple) and depth < _MAX_DEPTH:
        return type(value)(_loadable(key, x, depth + 1) for x in value)
    if not isinstance(value, int | float | str | bytes | None):
        raise InputError(f"{quoted(key)} is not plain data, and loading it could run code")
    return value


def saved_otherwise(keys: Collection[str], reference: object) -> InputError:
    settings, name = dict.fromkeys(map(setting_of, keys)), _name_in(reference)
    return InputError(
        f"was saved with other values of {listed(settings)} than {name}() has. Give --module "
        "a function that makes it as it was saved, or name those settings that have no effect "
        "on the output in --ignore-tensors"
    )


def other_rates(checkpoint: Checkpoint, module: Any, reference: object) -> list[str]:
    """The keys of the saved rates that differ from the module's, and were passed over."""
    return [*filter(_RATE.search, _differing_settings(checkpoint, module, reference))]


def trainable(checkpoint: Checkpoint, reference: object) -> set[str]:
    """The checkpoint's names for what the module trains: not its buffers or frozen parameters."""
    module = loaded_module(checkpoint, reference)
    holder = _holder(checkpoint, module)
    trained = {
        holder + unwrapped(name).removesuffix("_orig")
        for name, parameter in module.named_parameters(remove_duplicate=False)
        # A type that is narrower than float32 would round the tags of training away.
        if parameter.requires_grad and parameter.element_size() >= 4
    }
    return {key for key in checkpoint.tensors if key.removesuffix("_orig") in trained}


def _holder(checkpoint: Checkpoint, module: Any) -> str:
    """A trainer, such as Lightning's, saves the network under an attribute of its own."""
    own = {*map(unwrapped, module.state_dict())}
    kept = [key for key in checkpoint.tensors if not is_of_training(key)]
    holders = {key.partition(".")[0] + "." for key in kept}
    is_held = len(holders) == 1 and any(key.partition(".")[2] in own for key in kept)
    return holders.pop() if is_held and not own.issubset(checkpoint.tensors) else ""


def _differing_settings(checkpoint: Checkpoint, module: Any, reference: object) -> dict[str, bool]:
    """The keys of those that the module has otherwise, and whether each is named for training."""
    defaults = _defaults(module, reference)
    # A default of None may stand for the configuration that the module then keeps.
    kept = {key: x for key, x in configurations(vars(module)).items() if key in defaults}
    tables = defaults, *map(vars, module.modules())
    fields = [fields_of(x) for table in tables for x in configurations(table).values()]
    layers = {unwrapped(key) for key, _ in module.named_modules(remove_duplicate=False)}
    prefix, holder = checkpoint.prefix, _holder(checkpoint, module)
    classes = (key for key in checkpoint.settings if key.endswith(".__class__"))
    pickled = tuple(key.removesuffix("__class__") for key in classes if key.startswith(prefix))
    differing = {}
    for key, value in checkpoint.settings.items():
        path = unwrapped(key.removeprefix(prefix)).removeprefix(holder)
        ends = [path.split(".", i)[-1] for i in range(1 + path.count("."))]
        is_for_training = bool(TRAINING_SETTING.search(key))
        if key.startswith(pickled):
            # NAME may be a subclass that fills in the arguments.
            agrees = path == "__class__" or _has(module, path, value, absent=True)
            # A layer with a name such as `lr_net` is part of the network.
            *_, in_layer = (end for end in ends if path.removesuffix(end).rstrip(".") in layers)
            is_for_training &= bool(TRAINING_SETTING.search(in_layer))
        else:
            # Arguments are saved under any path, such as `hyper_parameters` or `config.model`.
            agrees = all(_verdicts([defaults, kept], ends, value))
            # The longest path decides, since nested configurations repeat names.
            agrees &= next(_verdicts(fields, ends, value), True)
        if not agrees and not is_of_training(key):
            differing[key] = is_for_training
    return differing


def _verdicts(tables: list[dict[str, Any]], paths: list[str], saved: object) -> Iterator[bool]:
    """For each path that leads into some of the tables, whether one has the saved value there."""
    for path in paths:
        if known := [table for table in tables if path.partition(".")[0] in table]:
            yield any(_has(table, path, saved) for table in known)


def _name_in(reference: object) -> str:
    return str(reference).rpartition(":")[2]


def _defaults(module: Any, reference: object) -> dict[str, Any]:
    """Those of NAME's arguments, if it is the module's class."""
    is_class = type(module).__name__ == _name_in(reference)
    arguments = inspect.signature(type(module)).parameters if is_class else {}
    return {key: x.default for key, x in arguments.items() if x.default is not x.empty}


def configurations(table: Mapping[str, Any]) -> dict[str, Any]:
    """A tensor named like `last_conf` is a confidence."""
    return {
        key: x
        for key, x in table.items()
        if is_dataclass(x)
        or isinstance(x, Namespace | SimpleNamespace)
        or (_CONFIGURATION.fullmatch(str(key)) and not is_tensor(x))
    }


def fields_of(record: object) -> dict[str, Any]:
    """Without its methods and properties."""
    if isinstance(record, Mapping):
        return dict(record)
    public = (name for name in dir(record) if not name.startswith("_"))
    stored = (name for name in public if not isinstance(getattr(type(record), name, 0), property))
    members = {name: getattr(record, name, None) for name in stored}
    return {name: x for name, x in members.items() if getattr(x, "__self__", 0) is not record}


def _has(made: Any, key: str, saved: object, absent: bool = False) -> bool:
    """Whether a live object has the saved value here. A layer or an item may not be `absent`."""
    for name in key.split("."):
        try:
            made = _member(parsed(made), name)
        except (AttributeError, LookupError, TypeError):
            has_names = isinstance(made, Mapping) or hasattr(made, "__dict__")
            return absent and has_names and not key.endswith("__class__")
    return _comparable(key, made) in (_comparable(key, saved), _comparable(key, parsed(saved)))


def _member(value: Any, name: str) -> Any:
    if name in ("__arguments__", "__state__"):
        maker, arguments, *state = value.__reduce_ex__(2)
        return state[0] if name == "__state__" else arguments[maker.__name__ == "__newobj__" :]
    # Listing a vocabulary for each of its items would take minutes.
    place = int(name) if name.isdecimal() else name
    if isinstance(value, Mapping) and (name in value or place in value):
        return value[name if name in value else place]
    if isinstance(value, list | tuple) and isinstance(place, int):
        return value[place]
    if isinstance(value, Mapping | list | tuple):
        return {str(index): item for index, item in _items(value, modules=False)}[name]
    return _hooks(getattr(value, name)) if name in _HOOKS else getattr(value, name)


def _comparable(key: str, value: Any) -> object:
    """A class, a function or a number type that is not loaded has only its name."""
    if is_tensor(value):
        return array_of(key, value).tolist()
    name = str(value) if type(value).__name__ == "dtype" else getattr(value, "__name__", None)
    return getattr(value, "_value_", value) if name is None else name.rpartition(".")[2]


def actor_of(data: bytes, options: ImportOptions) -> tuple[dict[str, Any], ImportOptions]:
    """The actor of a `RecurrentPPO` as a state dict, and the options that say how it runs."""
    with blaming_the_file("is not a valid file of stable-baselines3"):
        members = unzipped(data)
        saved = json.loads(members["data"])
        policy, settings, observations, actions = (
            _value(saved[key])
            for key in ("policy_class", "policy_kwargs", "observation_space", "action_space")
        )
        tensors = load_pt(bytes(members["policy.pth"])).content
        if not any("lstm" in key for key in tensors):
            raise InputError("is a model of stable-baselines3 that has no recurrent layer")
        _require_stock("policy", policy, [_POLICY])
        _require_stock("features extractor", settings.get("features_extractor_class"), [_EXTRACTOR])
        _require_stock("activation", settings.get("activation_fn"), [*_ACTIVATIONS])
        activation = _ACTIVATIONS.get(getattr(settings.get("activation_fn"), "__name__", ""))
        # An image is divided by 255.
        if len(observations["_shape"]) > 2:
            raise _needs_the_library("observations that may be images")
        if saved.get("_last_original_obs") is not None and "low" in observations:
            raise behind_vec_normalize()
    kind = type(actions).__name__.rpartition(".")[2]
    if kind not in ("Discrete", "MultiBinary"):
        raise InputError(f"is a RecurrentPPO whose actions are a {kind}, and not labels or bits")
    actor = {key: tensor for key, tensor in tensors.items() if _ACTOR.fullmatch(key)}
    owners = dict.fromkeys(key.rpartition(".")[0] for key in actor)
    hidden = [owner for owner in owners if owner.startswith("mlp_extractor")]
    known = {
        "forward": "plain",
        "layers": ["lstm_actor", *hidden, "action_net"],
        "head_activation": (activation or "tanh") if hidden else None,
        "bits": kind == "MultiBinary" or options.get("bits"),
    }
    return actor, cast(ImportOptions, {**options, **known})


def behind_vec_normalize() -> InputError:
    """An agent keeps `_last_original_obs` only if it was trained with one."""
    return InputError(
        "was trained behind a VecNormalize, whose statistics it does not hold; give "
        "RecurrentPPO.load(FILE, env) with that wrapper to rncproof.convert"
    )


def _value(saved: Any) -> Any:
    """What JSON cannot hold is saved as a pickle."""
    if isinstance(saved, Mapping) and ":serialized:" in saved:
        return unpickled(base64.b64decode(saved[":serialized:"]))
    return saved


def _require_stock(part: str, value: object, known: list[str]) -> None:
    name = value.__name__ if isinstance(value, type) else "of your own"
    if value is not None and name not in known:
        raise _needs_the_library(f"the {part} {quoted(name) if '.' in name else name}")


def _needs_the_library(what: str) -> InputError:
    return InputError(
        f"is a model of stable-baselines3 with {what}, whose code would have to run. "
        "If you trust it, give RecurrentPPO.load(FILE) to rncproof.convert"
    )
