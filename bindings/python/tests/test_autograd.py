"""Kernels as functions of PyTorch's autograd: on the host if PyTorch is installed, and on an NVIDIA GPU."""

import pytest
from conftest import CHOSEN, require_cuda
from sources import ADDRESSES, SCALE_WGSL, floats, nzsl

import kiln


@pytest.fixture(params=[device for device in ("cpu", "cuda") if device in CHOSEN])
def torch(request):
    """With the device as its default."""
    if request.param == "cuda":
        require_cuda()
        import torch
    else:
        torch = pytest.importorskip("torch")
    torch.manual_seed(1)
    with torch.device(request.param):
        yield torch


def doubles(*names):
    return floats(*names).replace("f32", "f64")


def function(externals, body, parameters="", before="", **outputs):
    """It has an invocation for each element of `x`."""
    source = nzsl(externals, f"if (i < x.Size()) {{ {body} }}", parameters, before)
    kernel = kiln.compile(source.replace("feature(kiln)", "feature(kiln), feature(float64)")).Main
    return kernel.as_torch_function(over=lambda given: given["x"].numel(), outputs=outputs)


def like_x(given):
    return given["x"]


def leaf(torch, *shape):
    return (torch.rand(shape, dtype=torch.float64) + 0.5).requires_grad_()


def gradcheck(torch, function, *inputs):
    # Atomics add in any order.
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, nondet_tol=1e-12)


def test_buffers_and_parameters(torch):
    layer = function(
        doubles("x", "w", "y"),
        "y[i] = sqrt(x[i] * w[i % 3]) * a + shift[i % 2] * shift.y * f64(n);",
        "a: f64, n: u32, shift: vec2[f64]",
        y=like_x,
    )
    x, w, a, shift = leaf(torch, 4, 3), leaf(torch, 3), leaf(torch), leaf(torch, 2)
    assert repr(layer) == "<kiln function Main(x, w, a, n, shift) -> y>"
    offsets = (shift * shift[1] * 2).repeat(6).view(4, 3)
    torch.testing.assert_close(layer(x, w, shift=shift, n=2, a=a), (x * w).sqrt() * a + offsets)
    gradcheck(torch, layer, x, w, a, 2, shift)
    gradcheck(torch, layer, x.detach(), w, 1.5, 2, [1.0, 2.0])
    gradcheck(torch, lambda x: layer(x.T, x[0], 1.5, 2, x[1, :2]), x)


def test_several_outputs_and_atomic_sums(torch):
    moments = function(
        f"{doubles('x', 'squares', 'total')}, signs: storage[dyn_array[u32]]",
        "squares[i] = x[i] * x[i]; atomicAdd(total[0], x[i] * x[i] * x[i]); signs[i] = u32(x[i] > 1.0);",
        total=1,
        signs=lambda given: given["x"].shape,
        squares=like_x,
    )
    x = leaf(torch, 7)
    total, signs, squares = moments(x)
    torch.testing.assert_close((total[0], squares), ((x**3).sum(), x * x))
    assert not signs.requires_grad and signs.tolist() == (x > 1).tolist()
    gradcheck(torch, lambda x: moments(x)[::2], x)
    # The sum's gradient is expanded, and `total` has none.
    torch.testing.assert_close(torch.autograd.grad(squares.sum(), x)[0], 2 * x)


def test_written_arguments_are_results(torch):
    update = function(doubles("x", "y"), "y[i] = 3.0 * y[i] + x[i] * x[i];")
    x, y = leaf(torch, 2, 3), leaf(torch, 3, 2)
    before = y.detach().clone()
    torch.testing.assert_close(update(x, y.T), 3 * y.T + x * x)
    assert torch.equal(y, before)
    gradcheck(torch, lambda x, y: update(x, y.T), x, y)
    gradcheck(torch, update, x, before)


def test_the_outputs_gradient_is_not_overwritten(torch):
    twice = function(doubles("x", "y"), "y[i] = x[i]; if (x[i] > 1.0) y[i] = x[i] * x[i];", y=like_x)
    x = leaf(torch, 6)
    seed = torch.ones_like(x)
    torch.testing.assert_close(torch.autograd.grad(twice(x), x, seed)[0], torch.where(x > 1, 2 * x, 1))
    assert seed.tolist() == [1] * 6
    gradcheck(torch, twice, x)


def test_members_of_a_uniform_block(torch):
    transform = function(
        f"{doubles('x', 'y')}, view: uniform[View]",
        "y[i] = (view.turn * vec3[f64](x[i], view.gain, f64(view.count)))[i % 3];",
        before="[layout(std140)] struct View { count: u32, gain: f64, turn: mat3[f64] }",
        y=like_x,
    )
    inputs = leaf(torch, 3), leaf(torch), leaf(torch, 3, 3)
    gradcheck(torch, lambda x, gain, turn: transform(x=x, count=2, gain=gain, turn=turn), *inputs)


def test_single_precision_and_the_current_stream(torch):
    scale = kiln.compile(SCALE_WGSL, "wgsl").scale
    scale = scale.as_torch_function(workgroups=lambda given: -(-given["count"] // 32), outputs={"y": like_x})
    x, gain = torch.rand(100, requires_grad=True), torch.tensor(3.0, requires_grad=True)
    with torch.cuda.stream(torch.cuda.Stream() if x.is_cuda else None):
        if x.is_cuda:
            torch.cuda.synchronize()
            torch.cuda._sleep(200_000_000)
        scale(x=x.exp(), gain=3.0, bias=(1, 2), count=99).square().sum().backward()
        scale(x=x.detach(), gain=gain, bias=(0, 0), count=99).sum().backward()
        expected = 2 * (3 * x.exp() + torch.tensor([1, 2]).repeat(50)) * 3 * x.exp()
        torch.testing.assert_close((x.grad[:99], gain.grad), (expected[:99], x[:99].sum()))
        assert x.grad[99] == 0


def test_glsl_blocks_without_names(torch):
    source = """#version 450
        layout(binding = 0) readonly buffer In { double x[]; };
        layout(binding = 1) readonly buffer Weights { double bias; double w[]; };
        layout(binding = 2) buffer Out { double y[]; };
        layout(push_constant) uniform Push { double gain; };
        void main() { uint i = gl_WorkGroupID.x; y[i] = gain * (x[i] * w[i] + bias) * bias; }"""
    layer = kiln.compile(source, "glsl").main.as_torch_function(over=3, outputs={"y": 3})
    x, w, bias, gain = leaf(torch, 3), leaf(torch, 3), leaf(torch, 1), leaf(torch)
    gradcheck(torch, lambda x, w, bias, gain: layer(x=x, w=w, bias=bias, gain=gain), x, w, bias, gain)
    gradcheck(torch, lambda w: layer(x=x.detach(), w=w, bias=bias.detach(), gain=2.0), w)


def test_a_member_that_is_only_read_passes_through(torch):
    source = """#version 450
        layout(binding = 0) readonly buffer In { double x[]; };
        layout(binding = 1) buffer Out { double gain; double y[]; };
        void main() { uint i = gl_WorkGroupID.x; y[i] = x[i] * x[i] * gain; }"""
    layer = kiln.compile(source, "glsl").main.as_torch_function(over=3, outputs={"y": 3})
    gradcheck(torch, lambda x, gain: layer(x=x, gain=gain), leaf(torch, 3), leaf(torch, 1))


def test_a_compiled_model_calls_it(torch):
    square = function(doubles("x", "y"), "y[i] = x[i] * x[i];", y=like_x)
    x = leaf(torch, 3)
    torch.compile(lambda x: square(2 * x).sum(), backend="eager")(x).backward()
    torch.testing.assert_close(x.grad, 8 * x)


def test_only_what_needs_a_gradient_is_differentiated(torch):
    mixed = function(floats("x", "w", "y"), "y[i] = x[i] * bitcast[f32](bitcast[u32](w[i]) + 1);", y=like_x)
    x, w = torch.ones(2, requires_grad=True), torch.full((2,), 3.0)
    torch.testing.assert_close(torch.autograd.grad(mixed(x, w).sum(), x)[0], w)
    with pytest.raises(kiln.CompileError):
        mixed(x, w.requires_grad_()).sum().backward()


def test_autograd_keeps_its_guards(torch):
    square = function(doubles("x", "y"), "y[i] = x[i] * x[i];", y=like_x)
    x = leaf(torch, 2)
    (slope,) = torch.autograd.grad(square(x).square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        slope.sum().backward()
    copy = x.clone()
    y = square(copy)
    copy += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_wrong_requests(torch):
    kernel, x = kiln.compile(SCALE_WGSL, "wgsl").scale, torch.ones(2)
    scale = kernel.as_torch_function(over=2, outputs={"y": 2})
    given = {"gain": 1.0, "bias": (0, 0), "count": 2, "x": x}
    for message, call in {
        "either `over` or `workgroups`": lambda: kernel.as_torch_function(),
        "`x` is nothing that `scale` writes": lambda: kernel.as_torch_function(over=2, outputs={"x": 2}),
        "writes through an address": lambda: kiln.compile(ADDRESSES).Main.as_torch_function(over=1),
        "writes no buffer": lambda: kiln.compile(nzsl("", "")).Main.as_torch_function(over=1),
        "writes `y`, so it must be a tensor": lambda: kernel.as_torch_function(over=2)(**given, y=[0, 0]),
        "was given 5 values": lambda: scale(*given.values(), x),
        "and no `y`": lambda: scale(**given, y=x),
        "`gain` twice": lambda: scale(1.0, **given),
        "needs a value for `x`": lambda: scale(1.0, (0, 0), 2),
        "tensors inside `bias`": lambda: scale(**given | {"bias": (leaf(torch), 0)}),
        "expected f32": lambda: scale(**given | {"x": x.double()}),
    }.items():
        with pytest.raises(kiln.ArgumentError, match=message):
            call()
