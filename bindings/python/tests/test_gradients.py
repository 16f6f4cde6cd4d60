"""A kernel's derivative, on NumPy arrays."""

import numpy as np
import pytest
from sources import SCALE_GLSL, SCALE_WGSL, floats, nzsl

import kiln


def ones(count):
    return np.ones(count, np.float32)


def zeros(count):
    return np.zeros(count, np.float32)


def test_both_modes(saxpy):
    x, y, a_grad, x_grad = np.arange(100, dtype=np.float32), zeros(100), zeros(1), ones(100)
    backward = saxpy.derivative("a", "x")
    assert backward.name == "Saxpy_backward"
    backward.over(100)(a=2.0, x=x, y=y, y_grad=ones(100), a_grad=a_grad, x_grad=x_grad)
    assert a_grad[0] == x.sum() and (x_grad == 3).all() and not y.any()

    y_grad = zeros(100)
    saxpy.derivative("a", mode="forward").over(100)(a=2.0, x=x, y=y, a_grad=ones(1), y_grad=y_grad)
    assert (y == 2 * x).all() and (y_grad == x).all()


def test_members_keep_their_names_beside_their_blocks_gradient():
    module = kiln.compile(SCALE_WGSL, "wgsl")
    gradient = np.zeros(1, module.dtype("Settings"))
    launch = module.scale.derivative("settings")[1]
    launch(gain=2.0, bias=[0, 0], count=3, x=2 * ones(3), y=zeros(3), y_grad=ones(3), settings_grad=gradient)
    assert gradient["gain"] == 6 and gradient["bias"].tolist() == [[2, 1]]


def test_options_reach_the_derivative():
    backward = kiln.compile(SCALE_GLSL, "glsl").main.derivative("x")
    for kernel, options, slope in (
        (backward, {}, 5),
        (backward, {"SQUARES": 1}, 6),
        (backward.specialize(SQUARES=1), {}, 6),
    ):
        x_grad = zeros(1)
        kernel[1](gain=5.0, count=1, x=3 * ones(1), y=zeros(1), y_grad=ones(1), x_grad=x_grad, **options)
        assert x_grad[0] == slope


def test_flags_add_it_to_the_module(examples):
    module = kiln.load(examples / "saxpy.nzsl", flags=["--wrt=x", "--entry=Saxpy"])
    x_grad = zeros(2)
    module.Saxpy_backward[1](a=2.0, x=ones(2), y=zeros(2), y_grad=ones(2), x_grad=x_grad)
    assert x_grad.tolist() == [2, 2]
    assert "Saxpy_backward" in module.generate("ptx").code


def test_wrong_requests():
    kernel = kiln.compile(nzsl(floats("x", "y"), "y[i] = x[i];")).Main
    with pytest.raises(kiln.ArgumentError, match="needs the names"):
        kernel.derivative()
    with pytest.raises(kiln.ArgumentError, match="not `backward`"):
        kernel.derivative("x", mode="backward")
    with pytest.raises(kiln.ArgumentError, match="a derivative already"):
        kernel.derivative("x").derivative("x")
    with pytest.raises(kiln.CompileError, match="`z`"):
        kernel.derivative("z")[1]()
    with pytest.raises(kiln.ArgumentError, match="needs a value for `y_grad`"):
        kernel.derivative("x")[1](x=ones(64), y=ones(64), x_grad=ones(64))


@pytest.mark.parametrize("is_buffer", [False, True])
def test_an_odd_count_of_halves_that_atomics_add_to(device, is_buffer):
    if device == "opengl":
        pytest.skip("GLSL has no 16-bit floats")
    source = nzsl(f"w: storage[dyn_array[f16]], {floats('y')}", "y[i] = f32(w[i % 3]) * f32(a);", "a: f16", size="6")
    given = {"w_grad": np.ones(3, np.float16), "a_grad": np.zeros(1, np.float16)}
    if is_buffer:
        given = {name: kiln.array(values, device=device) for name, values in given.items()}
    backward = kiln.compile(source, device=device).Main.derivative("w", "a")
    backward[1](w=np.arange(3, dtype=np.float16), a=2.0, y=zeros(6), y_grad=ones(6), **given)
    found = [(it.numpy() if is_buffer else it).tolist() for it in given.values()]
    assert found == [[5, 5, 5], [6]]
