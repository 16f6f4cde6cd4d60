"""A kernel as an operator of PyTorch. Only a program that uses PyTorch imports this."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ._errors import bad_request
from ._layout import refuse_overlaps
from ._native import Kernel

# So that autograd notices when a kernel has overwritten a tensor that it has saved.
mark_written = torch.autograd.graph.increment_version


def register(
    kernel: Kernel,
    name: str,
    *,
    over: Callable[[dict[str, Any]], Any] | None = None,
    workgroups: Callable[[dict[str, Any]], Any] | None = None,
    outputs: Mapping[str, Callable[[dict[str, Any]], Any]] | None = None,
) -> Any:
    """See `Kernel.as_torch_op`."""
    if over is not None and workgroups is None:
        launch = kernel.over(over)
    elif over is None and workgroups is not None:
        launch = kernel[workgroups]
    else:
        raise bad_request("an operator needs its size, as either `over` or `workgroups`")
    outputs = dict(outputs or {})
    described = json.loads(kernel._parameters())
    parameters = {parameter["name"]: parameter for parameter in described["parameters"]}
    for output in outputs:
        if not parameters.pop(output, {}).get("is_written"):
            raise bad_request(f"`{output}` is nothing that `{kernel.name}` writes, so it is no output", "E0870")

    types = {key: _schema_type(parameter) for key, parameter in parameters.items()}
    is_address = {key: parameter["type"].get("scalar") == "Address" for key, parameter in parameters.items()}
    mutated = [
        key
        for key, parameter in parameters.items()
        if types[key] == "Tensor" and (parameter["is_written"] or (is_address[key] and described["writes_by_address"]))
    ]
    declared = [
        f"Tensor(a{index}!) {key}" if key in mutated else f"{types[key]} {key}" for index, key in enumerate(types)
    ]
    results = "Tensor" if len(outputs) == 1 else f"({', '.join(['Tensor'] * len(outputs))})"
    only_read = [key for key in types if types[key] == "Tensor" and key not in mutated]

    def allocate(arguments: dict[str, Any]) -> dict[str, Any]:
        return {key: make(arguments) for key, make in outputs.items()}

    def returned(made: dict[str, Any]) -> Any:
        return next(iter(made.values())) if len(made) == 1 else tuple(made.values()) or None

    def prepared(values: tuple[Any, ...]) -> dict[str, Any]:
        arguments = dict(zip(types, values, strict=True))
        # An operator is given any strides, by callers and by the compiler alike.
        return arguments | {key: arguments[key].contiguous() for key in only_read}

    def run(*values: Any) -> Any:
        arguments = prepared(values)
        made = allocate(arguments)
        written = {key: arguments[key].contiguous() for key in mutated}
        copied = [
            key for key, value in zip(types, values, strict=True) if written.get(key, arguments[key]) is not value
        ]
        if copied and mutated:
            _refuse_overlaps(dict(zip(types, values, strict=True)), mutated, copied)
        launch(**arguments | written | made)
        for key, tensor in written.items():
            if tensor is not arguments[key]:
                arguments[key].copy_(tensor)
        return returned(made)

    operator = torch.library.custom_op(name, run, mutates_args=mutated, schema=f"({', '.join(declared)}) -> {results}")
    operator.register_fake(lambda *values: returned(allocate(prepared(values))))
    return operator


def _refuse_overlaps(arguments: dict[str, Any], mutated: list[str], copied: list[str]) -> None:
    """A contiguous copy would miss what the kernel writes to another tensor on the same memory."""
    tensors = {key: value for key, value in arguments.items() if isinstance(value, torch.Tensor)}
    refuse_overlaps([(key, _outline(tensor), key in mutated, key in copied) for key, tensor in tensors.items()])


def _outline(tensor: Any) -> Any:
    """NumPy's interface for the tensor's addresses, which nothing follows."""
    size = tensor.element_size()
    strides = tuple(stride * size for stride in tensor.stride())
    return {
        "version": 3,
        "data": (tensor.data_ptr() or 1, True),
        "typestr": f"|V{size}",
        "shape": tuple(tensor.shape),
        "strides": strides,
    }


def _schema_type(parameter: dict[str, Any]) -> str:
    kind, name = parameter["type"], parameter["name"]
    scalar = kind.get("scalar", "")
    if not name.isidentifier() or parameter["kind"] == "other" or kind["kind"] == "sampler":
        raise bad_request(f"an operator cannot take `{name}`")
    if parameter["kind"] != "value" or kind["kind"] not in ("scalar", "vector") or scalar == "Address":
        return "Tensor"
    number = "bool" if scalar == "Bool" else "SymInt" if scalar[0] in "IU" else "float"
    return number if kind["kind"] == "scalar" else f"{number}[]"
