"""PyTorch, CuPy and JAX on an NVIDIA GPU."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sources import ADDRESSES, SCALE_GLSL, SCALE_WGSL, VECTORS, WRITE_THEN_READ, floats, nzsl, write_then_read

import kiln

pytestmark = pytest.mark.usefixtures("cuda")

# Long enough that a launch on another stream would overtake what is queued behind it.
SLEEP_CYCLES = 200_000_000


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def saxpy(examples):
    return kiln.load(examples / "saxpy.nzsl").Saxpy


def test_tensors_are_written_in_place(torch, saxpy):
    for count in (0, 5, 3_000_001):
        x, y = torch.rand(count, device="cuda"), torch.ones(count, device="cuda")
        saxpy.over(count)(a=2.0, x=x, y=y)
        torch.testing.assert_close(y, 2 * x + 1)


def test_misfits(torch, saxpy):
    y = torch.ones(8, device="cuda")
    for x, words in [(y.half(), "found f16"), (y.int(), "found i32"), (y[::2], "`x`: the tensor is strided")]:
        with pytest.raises(kiln.ArgumentError, match=words):
            saxpy[1](a=1.0, x=x, y=y)
    with pytest.raises(kiln.ArgumentError, match="found f16"):
        kiln.compile(SCALE_GLSL, "glsl").main[1](x=y.half(), y=y, gain=1, count=8)


def test_a_negated_view(torch, saxpy):
    with pytest.raises(kiln.ArgumentError, match="negated"):
        saxpy[1](a=1.0, x=torch.tensor([1j, 2j]).conj().imag, y=torch.zeros(2))


def test_the_host_and_the_card_in_one_launch(torch, saxpy):
    y, on_host = torch.zeros(3, device="cuda"), torch.zeros(6)
    saxpy[1](a=2.0, x=np.arange(3, dtype=np.float32), y=y)
    saxpy[1](a=2.0, x=y, y=on_host[::2])
    assert on_host.tolist() == [0, 0, 4, 0, 8, 0]


@pytest.mark.parametrize("count", [7, 4_000_003])
@pytest.mark.parametrize("shifts", [(1, 0), (0, 3), (2, 1)])
def test_unaligned_views(torch, saxpy, shifts, count):
    x, whole = torch.rand(count + 4, device="cuda")[shifts[0] :][:count], torch.zeros(count + 4, device="cuda")
    expected = whole.clone()
    expected[shifts[1] :][:count] = 2 * x
    saxpy.over(count + 100)(a=2.0, x=x, y=whole[shifts[1] :][:count])
    assert torch.equal(whole, expected)


def test_unaligned_vectors(torch):
    x, whole = torch.rand(4001, device="cuda")[1:].view(-1, 4), torch.zeros(4004, device="cuda")
    kiln.compile(VECTORS).Main.over(1024)(x=x, y=whole[2:-2])
    assert torch.equal(whole[2:-2].view(-1, 4), x.flip(1) + torch.arange(1, 5, device="cuda"))
    assert not whole[:2].any() and not whole[-2:].any()


@pytest.mark.parametrize("shift", [0, 1, 8])
def test_tiles(torch, examples, shift):
    m, n, k = 300, 264, 136
    left, right, c = (
        torch.randn(rows * columns + shift, device="cuda", dtype=torch.bfloat16)[shift:].view(rows, columns)
        for rows, columns in ((m, k), (k, n), (m, n))
    )
    kiln.load(examples / "matmul_bf16.nzsl").MatMul[8](m=m, n=n, k=k, left=left, right=right, c=c)
    torch.testing.assert_close(c.float(), left.float() @ right.float(), atol=0.1, rtol=2**-7)


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("x, y", [((0, 8), (0, 8)), ((0, 8), (1, 8)), ((1, 9), (0, 5)), ((0, 10), (4, 8))])
def test_overlapping_views(torch, x, y, device):
    expected = np.arange(10, dtype=np.float32)
    found = torch.tensor(expected, device="cuda")
    kiln.compile(WRITE_THEN_READ, device=device).Main[1](x=found[slice(*x)], y=found[slice(*y)])
    write_then_read(expected[slice(*x)], expected[slice(*y)])
    assert found.tolist() == expected.tolist()


def test_narrow_scalars_and_addresses(torch):
    externals = "levels: storage[dyn_array[u8], readonly], y: storage[dyn_array[bf16]]"
    text = nzsl(
        externals, "y[i] = bf16(f32(levels[i]) * f32(gain) + at[f32](bias));", "gain: f16, bias: address", size="2"
    )
    y, bias = torch.zeros(3, device="cuda", dtype=torch.bfloat16), torch.tensor([10.0], device="cuda")
    levels = torch.tensor([0, 2, -128], device="cuda", dtype=torch.int8)
    for address in (bias, bias.data_ptr(), bias.cpu()):
        kiln.compile(text).Main[1](levels=levels[1:], y=y.zero_()[1:], gain=0.5, bias=address)
        assert y.tolist() == [0, 11, 74]
    memory = torch.arange(4.0, device="cuda")
    kiln.compile(ADDRESSES).Main[1](source=memory, to=memory, n=4)
    assert memory.tolist() == [0, 2, 4, 6]


def test_an_address_into_a_buffer(torch):
    body = "at[f32](to) = x[0] + 5.0; y[0] = x[0];"
    text = nzsl("x: storage[dyn_array[f32], readonly], y: storage[dyn_array[f32]]", body, "to: address", size="1")
    x, y = torch.ones(1, device="cuda"), torch.zeros(1, device="cuda")
    kiln.compile(text).Main[1](x=x, y=y, to=x)
    assert y.item() == 6


def test_an_operator_on_strided_views(torch):
    text = "#version 450\nlayout(binding = 0) buffer A { float x[]; }; layout(binding = 1) buffer B { float y[]; };\nvoid main() { y[gl_WorkGroupID.x] += x[gl_WorkGroupID.x]; }"
    add = kiln.compile(text, "glsl").main.as_torch_op("kiln_tests::add", over=lambda given: given["y"].numel())
    both = torch.arange(4.0, device="cuda").view(2, 2)
    add(x=both[:, 0], y=both[:, 1])
    assert both.tolist() == [[0, 1], [2, 5]]
    with pytest.raises(kiln.ArgumentError, match="overlaps"):
        add(x=both.T, y=both.T)


@pytest.mark.parametrize("prints", [False, True])
def test_the_callers_stream(torch, prints):
    launch = kiln.compile(nzsl(floats("y"), "y[i] *= 2.0;" + 'print("{}", y[i]);' * prints, size="1")).Main[1]
    y, buffer = torch.zeros(1, device="cuda"), kiln.zeros(1, device="cuda")
    shared = torch.from_dlpack(buffer)
    for given, tensor in ((y, y), (buffer, shared)):
        launch(y=given)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SLEEP_CYCLES)
            tensor.fill_(3)
            launch(y=given)
            assert torch.cuda.current_stream().query() == prints
            assert tensor.item() == 6


def test_graphs(torch):
    launch = kiln.compile(SCALE_WGSL, "wgsl").scale[1]
    x, y, graph = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    # The kernel is first compiled inside the capture, and is gone before the graph runs.
    with torch.cuda.graph(graph):
        launch(x=x, y=y, gain=2, bias=(0, 1), count=4)
        launch(x=y, y=y, gain=3, bias=(0, 0), count=3)
    del launch
    assert not y.any()
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [12, 15, 12, 5]

    printing = kiln.compile(nzsl(floats("y"), 'print("{}", y[0]);')).Main[1]
    with (
        pytest.raises(kiln.RunError, match="cannot capture this launch, since it prints"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        y.add_(1)
        printing(y=y)


def test_threads(torch, saxpy):
    x = torch.arange(1000.0, device="cuda")
    results = [torch.zeros_like(x) for _ in range(8)]

    def work(factor):
        # This may be the thread's first call of CUDA.
        for _ in range(50):
            saxpy.over(1000)(a=factor, x=x, y=results[factor])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert all(torch.equal(y, 50 * factor * x) for factor, y in enumerate(results))


def test_autograd_notices_a_write(torch, saxpy):
    x = torch.ones(4, device="cuda", requires_grad=True)
    y = x.exp()
    saxpy[1](a=1.0, x=x, y=y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_operators(torch, saxpy):
    in_place = saxpy.as_torch_op("kiln_tests::saxpy", over=lambda given: given["y"].numel())
    scale = kiln.compile(SCALE_WGSL, "wgsl").scale.as_torch_op(
        "kiln_tests::scale",
        over=lambda given: given["count"],
        outputs={"y": lambda given: torch.empty_like(given["x"])},
    )

    def model(x):
        y = scale(x=x.T.sin(), gain=2.0, bias=[1.0, 1.0], count=x.numel())
        in_place(a=3.0, x=x.T, y=y)
        return y + 1

    def check(function, x):
        torch.testing.assert_close(function(x), 2 * x.T.sin() + 2 + 3 * x.T)

    x = torch.rand(30, 50, device="cuda")
    torch.library.opcheck(in_place, (x, x.clone(), 2.0))
    compiled = torch.compile(model, fullgraph=True)
    for function in (model, compiled):
        check(function, x)
        check(function, torch.rand(7, 9, device="cuda"))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(check, function, x).result()
    graphed = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        check(graphed, torch.rand_like(x))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(x)
    x.uniform_()
    graph.replay()
    check(lambda _: result, x)


def test_cupy(saxpy):
    import cupy

    x, y = cupy.arange(6, dtype=cupy.float32), kiln.zeros(5, device="cuda")
    with cupy.cuda.Stream(non_blocking=True):
        cupy.cuda.Device().synchronize()
        saxpy[1](a=2.0, x=x[1:], y=y)
        saxpy[1](a=1.0, x=y, y=x[:5])
        assert x.tolist() == [2, 5, 8, 11, 14, 5]
    assert cupy.from_dlpack(y).tolist() == [2, 4, 6, 8, 10]


def test_jax(saxpy):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as jnp

    x = jnp.arange(4.0) + 1
    with pytest.raises(kiln.ArgumentError, match="read-only"):
        saxpy[1](a=2.0, x=x, y=jnp.zeros(4))
    buffer, double = kiln.zeros(4, device="cuda"), kiln.compile(ADDRESSES).Main[1]
    with pytest.raises(kiln.ArgumentError, match="read-only"):
        double(source=x, to=x, n=4)
    saxpy[1](a=1.0, x=x, y=buffer)
    assert jnp.from_dlpack(buffer).tolist() == [1, 2, 3, 4]


def test_tune_leaves_tensors_alone(torch, saxpy):
    x, y = torch.rand(1 << 20, device="cuda"), torch.zeros(1 << 20, device="cuda")
    ranking = saxpy.over(len(y)).tune(a=2.0, x=x, y=y)
    assert len(ranking) > 1 and ranking.best.registers and not y.any()
    ranking.best.launch(a=2.0, x=x, y=y)
    assert torch.equal(y, 2 * x)


def test_a_crash_can_be_caught():
    program = f"""
import kiln
kiln.compile({ADDRESSES!r}, device="cuda").Main[1](source=8, to=8, n=1)
try:
    kiln.synchronize()
except kiln.DeviceError as error:
    print(error.diagnostics[0].code)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "E0852\n"


def test_the_example(examples):
    shown = subprocess.check_output([sys.executable, examples / "hosts/python/swiglu.py"], text=True)
    assert shown == "4103099 values agree with PyTorch\n"
