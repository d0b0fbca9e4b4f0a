"""The classes and configuration keys of Keras 2 and 3 that are understood. Others are refused."""

from typing import Any

from rncproof.exact import quoted
from rncproof.interop.network import backward, unsupported

_OWN_PACKAGES = ("keras", "tf_keras", "tensorflow")
_ENTRY_KEYS = {
    *("class_name", "config", "module", "registered_name", "name", "inbound_nodes"),
    *("build_config", "compile_config", "shared_object_id", "__passive_serialization__"),
}
# These act only while a model is built or trained.
_COMMON_KEYS = {
    *("name", "trainable", "dtype", "batch_input_shape", "input_shape", "seed", "rng_type"),
    *(
        f"{weights}_{role}"
        for weights in ("kernel", "recurrent", "bias", "embeddings")
        for role in ("initializer", "regularizer", "constraint")
    ),
    "activity_regularizer",
}
_MODEL = {"layers", "input_layers", "output_layers", "build_input_shape"}
_ADAPTED = {"lora_rank", "lora_alpha", "quantization_config"}
_CELL = {
    *("units", "activation", "use_bias", "dropout", "recurrent_dropout"),
    *("implementation", "enable_caching_device"),
}
_GRU_CELL = {*_CELL, "recurrent_activation", "reset_after"}
_LSTM_CELL = {*_CELL, "recurrent_activation", "unit_forget_bias"}
_SEQUENCE = {
    *("return_sequences", "return_state", "go_backwards", "stateful", "time_major", "unroll"),
    *("zero_output_for_mask", "num_constants", "input_dim", "input_length", "use_cudnn"),
}
# These change nothing outside training.
IDLE = {
    "InputLayer": {"batch_shape", "sparse", "ragged", "optional"},
    "Identity": set(),
    "ActivityRegularization": {"l1", "l2"},
    "GaussianNoise": {"stddev"},
    **{
        kind: {"rate", "noise_shape"}
        for kind in ("Dropout", "SpatialDropout1D", "GaussianDropout", "AlphaDropout")
    },
}
_KEYS = {
    **IDLE,
    **dict.fromkeys(("Sequential", "Functional", "Model"), _MODEL),
    "Embedding": {"input_dim", "output_dim", "mask_zero", "input_length", *_ADAPTED},
    "CategoryEncoding": {"num_tokens", "output_mode", "sparse"},
    "Masking": {"mask_value"},
    "Dense": {"units", "activation", "use_bias", *_ADAPTED},
    "TimeDistributed": {"layer"},
    "Activation": {"activation"},
    "Softmax": {"axis"},
    "ReLU": {"max_value", "negative_slope", "threshold"},
    "Flatten": {"data_format"},
    "SimpleRNNCell": _CELL,
    "GRUCell": _GRU_CELL,
    "LSTMCell": _LSTM_CELL,
    "StackedRNNCells": {"cells"},
    "SimpleRNN": _CELL | _SEQUENCE,
    "GRU": _GRU_CELL | _SEQUENCE,
    "LSTM": _LSTM_CELL | _SEQUENCE,
    "RNN": {"cell", *_SEQUENCE},
    "GetItem": set(),
    "SlicingOpLambda": {"function"},
    "NotEqual": set(),
    "Any": {"axis", "keepdims"},
    **{kind: set() for kind in ("DTypePolicy", "FloatDTypePolicy", "Policy")},
}
# What a key stands for, if it is set.
_UNSUPPORTED = {
    "stateful": "a stateful layer, which has no fixed start state",
    "time_major": "time_major",
    "num_constants": "a cell with constants (num_constants)",
    "lora_rank": "LoRA",
    "quantization_config": "quantisation",
    "max_value": "a ReLU with max_value",
    "negative_slope": "a ReLU with negative_slope",
    "threshold": "a ReLU with a threshold",
}
_POLICIES = ("float16", "bfloat16", "float32", "float64", "mixed_float16", "mixed_bfloat16")


def known_class(entry: Any, where: str) -> str:
    """The class of a saved model, layer, cell or policy, once all that it holds is understood."""
    kind, config = str(entry["class_name"]), entry["config"]
    # A user's class may have the name of one of Keras's. One from a script has the module null.
    package = (entry.get("module", "keras") or "").partition(".")[0]
    if package not in _OWN_PACKAGES or entry.get("registered_name") not in (None, kind):
        raise unsupported(f"{where}, of the custom class {quoted(kind)},")
    if kind == "Bidirectional":
        raise backward("bidirectional", where)
    if kind not in _KEYS:
        raise unsupported(f"{where}, of type {quoted(kind)},")
    for key in sorted((entry.keys() - _ENTRY_KEYS) | (config.keys() - _KEYS[kind] - _COMMON_KEYS)):
        raise unsupported(f"the key {quoted(key)} of {where}, which Keras's own {kind} lacks,")
    if config.get("go_backwards"):
        raise backward("reverse (go_backwards)", where)
    for key, meaning in _UNSUPPORTED.items():
        if config.get(key) or (key == "max_value" and config.get(key) is not None):
            raise unsupported(f"{meaning}, in {where},")
    return kind


def number_type(entry: Any, where: str, whole: bool = False) -> str:
    """The type in which it computes. With `whole`, that may be a type of integers."""
    policy = entry["config"].get("dtype") or "float32"
    if isinstance(policy, dict):
        known_class(policy, f"the dtype policy of {where}")
        policy = policy["config"]["name"]
    if policy not in _POLICIES and not (whole and policy.startswith(("int", "uint", "bool"))):
        raise unsupported(f"the dtype {quoted(policy)} of {where}")
    return str(policy).removeprefix("mixed_")
