"""A kernel as a function that PyTorch's autograd differentiates. Only a program that uses PyTorch imports this."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import torch

from . import _gradients
from ._errors import bad_request
from ._gradients import Parameter
from ._native import Kernel, Launch
from ._textures import Sampler

Shape: TypeAlias = int | Sequence[int]
# A function is given the arguments by their names, and gives a shape, or a tensor with the shape and the type.
Outputs: TypeAlias = Mapping[str, Shape | Callable[[dict[str, Any]], Any]]
Mode: TypeAlias = Literal["reverse", "forward"]


class TorchFunction:
    """See `Kernel.as_torch_function`."""

    def __init__(self, kernel: Kernel, *, over: Any = None, workgroups: Any = None, outputs: Outputs | None = None):
        if (over is None) == (workgroups is None):
            raise bad_request("a function needs its size, as either `over` or `workgroups`")
        self._kernel = kernel
        self._size, self._counts_invocations = (workgroups, False) if over is None else (over, True)
        self._outputs = dict(outputs or {})
        self._parameters = _parameters_of(kernel)
        for name in self._outputs:
            if name not in self._parameters or not self._parameters[name].is_written:
                raise bad_request(f"`{name}` is nothing that `{kernel.name}` writes, so it is no output", "E0870")
        self._inputs = [name for name in self._parameters if name not in self._outputs]
        self._updated = [name for name in self._inputs if self._parameters[name].is_written]
        self._results = [*self._outputs, *self._updated]
        if not self._results:
            raise bad_request(f"`{kernel.name}` writes no buffer, so a function would have no result")
        self._derivatives: dict[tuple[Mode, tuple[str, ...]], _Derivative] = {}

    def __repr__(self) -> str:
        return f"<kiln function {self._kernel.name}({', '.join(self._inputs)}) -> {', '.join(self._results)}>"

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        # A launch cannot be traced, so the compiler's graph ends here.
        apply = torch.compiler.disable(self._apply) if torch.compiler.is_compiling() else self._apply
        return apply(values, named)

    def _apply(self, values: tuple[Any, ...], named: dict[str, Any]) -> Any:
        arguments = self._bind(values, named)
        results = _Node.apply(self, *(arguments[name] for name in self._inputs))
        return results[0] if len(results) == 1 else results

    def _bind(self, values: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        takes = f"`{self._kernel.name}` takes ({', '.join(self._inputs)})"
        if len(values) > len(self._inputs):
            raise bad_request(f"{takes}, but was given {len(values)} values")
        arguments = dict(zip(self._inputs, values, strict=False))
        for name in named:
            if name not in self._inputs:
                raise bad_request(f"{takes}, and no `{name}`", "E0870")
            if name in arguments:
                raise bad_request(f"{takes}, and was given `{name}` twice")
        arguments |= named
        for name in self._inputs:
            if self._parameters[name].type["kind"] == "sampler":
                arguments.setdefault(name, Sampler())
            if name not in arguments:
                raise bad_request(f"{takes}, and needs a value for `{name}`", "E0871")
            value = arguments[name]
            if name in self._updated and not isinstance(value, torch.Tensor):
                raise bad_request(f"`{self._kernel.name}` writes `{name}`, so it must be a tensor or among `outputs`")
            if _hides_a_gradient(value):
                raise bad_request(f"autograd cannot see the tensors inside `{name}`; give one tensor for all of it")
        return arguments

    def _launch(self, kernel: Kernel, size: Any) -> Launch:
        return kernel.over(size) if self._counts_invocations else kernel[size]

    def _run(self, arguments: dict[str, Any]) -> tuple[tuple[Any, ...], "_Call"]:
        given = _launchable(arguments)
        devices = [value.device for value in given.values() if isinstance(value, torch.Tensor)]
        device = next((it for it in devices if it.type != "cpu"), torch.device("cpu"))
        # A kernel may add to an output, or leave some of it alone.
        results = {name: self._zeros_for(name, given, device) for name in self._outputs}
        results |= {name: _copy(arguments[name]) for name in self._updated}
        call = _Call(self._size, device, {name: (results[name].shape, results[name].dtype) for name in self._outputs})

        def measure(keywords: dict[str, Any]) -> Any:
            call.size = self._size(keywords)
            return call.size

        self._launch(self._kernel, measure if callable(self._size) else self._size)(**given | results)
        return tuple(results.values()), call

    def _zeros_for(self, name: str, given: dict[str, Any], device: Any) -> Any:
        described = self._outputs[name]
        model: Any = described(given) if callable(described) else described
        if isinstance(model, torch.Tensor):
            return torch.zeros(model.shape, dtype=model.dtype, device=device)
        dtype = _gradients.only_dtype(self._parameters[name].type)
        return torch.zeros(model, dtype=dtype or torch.uint8, device=device)

    def _derivative(self, mode: Mode, names: list[str]) -> "_Derivative":
        key = (mode, tuple(dict.fromkeys(self._parameters[name].wrt for name in names)))
        if key not in self._derivatives:
            self._derivatives[key] = _Derivative(self._kernel.derivative(*key[1], mode=mode))
        return self._derivatives[key]

    def _backward(
        self, call: "_Call", arguments: dict[str, Any], names: list[str], seeds: Sequence[Any]
    ) -> dict[str, Any]:
        """The gradients of the inputs `names`. A result that the loss does not use has `None` among `seeds`."""
        derivative = self._derivative("reverse", names)
        gradients: dict[str, Any] = {}
        for name, seed in zip(self._results, seeds, strict=True):
            wrt = self._parameters[name].wrt
            if wrt not in derivative.gradients:
                continue
            if seed is None:
                gradients[wrt] = call.zeros_like(name, arguments)
            else:
                # It is autograd's own, and may be the gradient of other tensors too.
                gradients[wrt] = _copy(seed) if derivative.writes(derivative.gradients[wrt]) else seed.contiguous()
        self._run_derivative(derivative, call, arguments, gradients)

        def gradient_of(parameter: Parameter) -> Any:
            if parameter.kind == "array":
                return gradients[parameter.wrt].to(arguments[parameter.name].device)
            if derivative.gradients[parameter.wrt] not in derivative.parameters:
                return torch.zeros_like(arguments[parameter.name])
            return _gradients.read_value(gradients[parameter.wrt], parameter, arguments[parameter.name])

        return {name: gradient_of(self._parameters[name]) for name in names}

    def _jvp(self, call: "_Call", arguments: dict[str, Any], tangents: dict[str, Any]) -> list[Any]:
        """The tangent of each result."""
        derivative = self._derivative("forward", list(tangents))
        gradients: dict[str, Any] = {}
        for name, tangent in tangents.items():
            parameter = self._parameters[name]
            keyword = derivative.gradients[parameter.wrt]
            if parameter.kind == "array":
                gradients[parameter.wrt] = _copy(tangent) if parameter.is_written else tangent.contiguous()
            elif keyword in derivative.parameters:
                if parameter.wrt not in gradients:
                    gradients[parameter.wrt] = derivative.zeros_for_value(keyword, call.device)
                _gradients.write_value(gradients[parameter.wrt], parameter, tangent)
        self._run_derivative(derivative, call, arguments, gradients)
        wrts = {name: self._parameters[name].wrt for name in self._results}
        # A member of a block may be a result only because another is written.
        return [gradients[wrt] if wrt in gradients else call.zeros_like(name, arguments) for name, wrt in wrts.items()]

    def _run_derivative(
        self, derivative: "_Derivative", call: "_Call", arguments: dict[str, Any], gradients: dict[str, Any]
    ) -> None:
        """Launches it on what the kernel started with. Adds to `gradients` those that start at zero."""
        given = _launchable(arguments)
        given |= {name: _copy(arguments[name]) for name in self._updated if derivative.writes(name)}
        given |= {name: call.zeros_like(name, arguments) for name in self._outputs if name in derivative.parameters}
        for parameter in self._parameters.values():
            keyword = derivative.gradients.get(parameter.wrt)
            if keyword is None or parameter.wrt in gradients:
                continue
            if parameter.kind == "array":
                gradients[parameter.wrt] = call.zeros_like(parameter.name, arguments)
            elif keyword in derivative.parameters:
                gradients[parameter.wrt] = derivative.zeros_for_value(keyword, call.device)
        given |= {derivative.gradients[wrt]: gradient for wrt, gradient in gradients.items()}
        self._launch(derivative.kernel, call.size)(**given)


@dataclass
class _Call:
    """What a derivative needs to know of a call, beside its arguments."""

    size: Any
    device: Any
    # The shape and the type of each.
    outputs: dict[str, tuple[Any, Any]]

    def zeros_like(self, name: str, arguments: dict[str, Any]) -> Any:
        shape, dtype = self.outputs.get(name) or (arguments[name].shape, arguments[name].dtype)
        return torch.zeros(shape, dtype=dtype, device=self.device)


class _Derivative:
    """One derivative of a kernel."""

    def __init__(self, kernel: Kernel) -> None:
        described = json.loads(kernel._parameters())
        self.kernel = kernel
        # Only what it uses.
        self.parameters = {it["name"]: Parameter.parse(it) for it in described["parameters"]}
        # The keyword of each gradient, by the `wrt` of its parameter.
        self.gradients: dict[str, str] = {wrt: self._keyword(name) for wrt, name in described["gradients"].items()}

    def _keyword(self, name: str) -> str:
        return next((it.name for it in self.parameters.values() if it.wrt == name), name)

    def writes(self, keyword: str) -> bool:
        return keyword in self.parameters and self.parameters[keyword].is_written

    def zeros_for_value(self, keyword: str, device: Any) -> Any:
        return _gradients.zeros_for_value(self.parameters[keyword].type, device)


class _Node(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """A call in autograd's graph. Its inputs are the function, and then that function's."""

    @staticmethod
    def forward(ctx: Any, function: TorchFunction, *values: Any) -> tuple[Any, ...]:
        arguments = dict(zip(function._inputs, values, strict=True))
        results, ctx.call = function._run(arguments)
        tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
        ctx.function, ctx.tensor_names = function, list(tensors)
        ctx.others = {name: value for name, value in arguments.items() if name not in tensors}
        ctx.save_for_backward(*tensors.values())
        ctx.save_for_forward(*tensors.values())
        ctx.mark_non_differentiable(*(result for result in results if not result.is_floating_point()))
        # Otherwise `jvp` could not tell which inputs have tangents.
        ctx.set_materialize_grads(False)
        ctx.is_float = [result.is_floating_point() for result in results]
        return results

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator, unused-ignore]
    def backward(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        inputs = ctx.function._inputs
        names = [name for name, is_needed in zip(inputs, ctx.needs_input_grad[1:], strict=True) if is_needed]
        gradients = ctx.function._backward(ctx.call, _arguments_of(ctx), names, seeds)
        return (None, *(gradients.get(name) for name in inputs))

    @staticmethod
    def jvp(ctx: Any, _function: None, *tangents: Any) -> tuple[Any, ...]:
        given = {name: it for name, it in zip(ctx.function._inputs, tangents, strict=True) if it is not None}
        results = ctx.function._jvp(ctx.call, _arguments_of(ctx), given)
        return tuple(tangent if is_float else None for tangent, is_float in zip(results, ctx.is_float, strict=True))


def _arguments_of(ctx: Any) -> dict[str, Any]:
    return {**ctx.others, **dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))}


def _parameters_of(kernel: Kernel) -> dict[str, Parameter]:
    described = json.loads(kernel._parameters())
    parameters = {it["name"]: Parameter.parse(it) for it in described["parameters"]}
    # What a function writes must be a result, or autograd would miss it.
    if described["writes_by_address"]:
        raise bad_request(f"`{kernel.name}` writes through an address, so it cannot be a function")
    for it in parameters.values():
        if it.is_written and it.kind != "array":
            raise bad_request(f"`{kernel.name}` writes `{it.name}`, and a function's results must be single buffers")
    return parameters


def _launchable(arguments: dict[str, Any]) -> dict[str, Any]:
    """A kernel reads its memory in order, and autograd hands out any strides."""
    return {name: it.contiguous() if isinstance(it, torch.Tensor) else it for name, it in arguments.items()}


def _copy(tensor: Any) -> Any:
    return tensor.detach().clone(memory_format=torch.contiguous_format)


def _hides_a_gradient(value: Any) -> bool:
    """Whether it is a collection with a tensor that needs a gradient."""
    if isinstance(value, Mapping):
        parts = list(value.values())
    elif hasattr(value, "__dataclass_fields__"):
        parts = [getattr(value, name) for name in value.__dataclass_fields__]
    else:
        parts = list(value) if isinstance(value, list | tuple) else []
    return any(_needs_a_gradient(it) if isinstance(it, torch.Tensor) else _hides_a_gradient(it) for it in parts)


def _needs_a_gradient(tensor: Any) -> bool:
    has_tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    return has_tangent or (tensor.requires_grad and torch.is_grad_enabled())
