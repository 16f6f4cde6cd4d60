from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import numpy.typing as npt

from ._autograd import Outputs, TorchFunction
from ._measure import Choices, Profile, Ranking
from ._options import OptionValue

VERSION: str

_Counts: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# It is given the launch's arguments and all the options, by their names.
_Grid: TypeAlias = Callable[[dict[str, Any]], _Counts]

def devices() -> list[tuple[str, str]]:
    """The devices that this machine has, each with its description."""

def synchronize() -> None:
    """Waits for the launches that are queued on CUDA streams, and raises `DeviceError` if one has failed."""

def explain(code: str) -> str | None:
    """What the code of a diagnostic means."""

@final
class Kernel:
    """A compute entry point of a module."""

    def __new__(
        cls, source: Source, entry: str, options: dict[str, OptionValue], merge: Sequence[int] | None = None
    ) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def workgroup_size(self) -> tuple[int, int, int]: ...
    def __getitem__(self, counts: _Counts | _Grid, /) -> Launch:
        """A launch of so many workgroups, along up to three axes."""

    def over(self, *counts: _Counts | _Grid) -> Launch:
        """A launch of enough workgroups for so many invocations."""

    def specialize(self, **options: OptionValue) -> Kernel:
        """The same kernel, with these options set."""

    def as_torch_op(
        self,
        name: str,
        *,
        over: _Grid | None = None,
        workgroups: _Grid | None = None,
        outputs: Mapping[str, Callable[[dict[str, Any]], Any]] | None = None,
    ) -> Any:
        """Registers the kernel as the operator `namespace::name`, which `torch.compile` and CUDA graphs accept.

        Each of `outputs` makes an empty tensor, which the operator returns and does not take.
        """

    def as_torch_function(
        self,
        *,
        over: _Counts | _Grid | None = None,
        workgroups: _Counts | _Grid | None = None,
        outputs: Outputs | None = None,
    ) -> TorchFunction:
        """The kernel as a function of tensors that `torch.autograd` differentiates, in reverse and in forward mode.

        Each of `outputs` is a shape, or gives a shape or a tensor to take after. The function returns them, and then a
        changed copy of each argument that the kernel writes.
        """

    def derivative(self, *wrt: str, mode: Literal["reverse", "forward"] = "reverse") -> Kernel:
        """The kernel that `kdiff --wrt` would add. It also takes `NAME_grad` for each of `wrt` and for each output."""

    def _parameters(self) -> str: ...

@final
class Launch:
    """A kernel with its size."""

    def __call__(self, **arguments: object) -> dict[str, npt.NDArray[Any]] | None:
        """Takes a keyword for each resource and parameter, and for any option. Gives what pipes have brought."""

    def __or__(self, other: Launch, /) -> Launch:
        """Both launches as one, in which the kernels run together and their pipes join them."""

    def profile(self, **arguments: object) -> Profile:
        """Counts by source line the memory traffic, bank conflicts and divergence of the PTX, with no GPU."""

    def tune(self, choices: Choices | None = None, tolerance: float | None = None, /, **arguments: object) -> Ranking:
        """Times the launch under each choice of options, and checks its results against those of the first."""

@final
class Source:
    def __new__(cls, request: Mapping[str, Any]) -> Self: ...
    @property
    def options(self) -> str: ...
    def reflect(self, options: dict[str, OptionValue]) -> str: ...
    def generate(self, options: dict[str, OptionValue], target: str) -> tuple[bytes, str]: ...

class View:
    def __new__(cls, other: View) -> Self: ...
    @staticmethod
    def _of_ndarray(array: npt.NDArray[Any], element: str) -> View: ...
    @staticmethod
    def _of_dlpack(owner: object, capsule: object, stream: int | None, library: str) -> View: ...
    @staticmethod
    def _allocate(like: npt.NDArray[Any], element: str, shape: Sequence[int], device: str) -> View: ...
    def _copy_from(self, source: View) -> None: ...
    def _export(self) -> object | None: ...
    @property
    def _shape(self) -> list[int]: ...
    @property
    def _owner(self) -> Any: ...
    @property
    def _interface(self) -> dict[str, Any]: ...
