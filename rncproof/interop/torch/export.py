"""A plan as a Python file that needs only PyTorch.

A pickled module would need rncproof and an unsafe load, and `torch.export` fixes the length.
"""

from importlib import resources

from rncproof.interop.export_plan import Plan


def torch_source(plan: Plan) -> str:
    classes = resources.files(__package__).joinpath("exported.py").read_text(encoding="utf-8")
    # `ascii` writes floats exactly, and letters and labels as string literals.
    arguments = "".join(f"        {key}={value!a},\n" for key, value in plan._asdict().items())
    loader = f"def load() -> ExportedNetwork:\n    return ExportedNetwork(\n{arguments}    )\n"
    return f"{classes}\n\n{loader}"
