"""Types and shapes are checked, and any layout is read rightly or refused."""

import numpy as np
import pytest
from sources import (
    ADDRESSES,
    PARTICLES,
    SCALE_GLSL,
    SCALE_WGSL,
    VECTORS,
    WRITE_THEN_READ,
    floats,
    nzsl,
    write_then_read,
)

import kiln


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def read_only(array):
    array.flags.writeable = False
    return array


def test_sizes_of_launches(saxpy, device):
    for launch, covered in [(saxpy[1], 256), (saxpy[2, 1], 512), (saxpy.over(257), 512), (saxpy.over((1, 1, 1)), 256)]:
        y = np.zeros(600, np.float32)
        launch(a=2.0, x=read_only(np.ones(600, np.float32)), y=y)
        assert y.tolist() == [2] * covered + [0] * (600 - covered)
    saxpy.over(0)(a=2.0, x=ramp(0), y=ramp(0))
    if device != "webgpu":
        saxpy[1](a=2.0, x=ramp(0), y=ramp(0))
    with pytest.raises(kiln.RunError, match="limit"):
        saxpy[1 << 40](a=2.0, x=y, y=y)


@pytest.mark.parametrize("counts", [-1, 1.5, (), (1, 1, 1, 1), "x", None])
def test_wrong_sizes(examples, counts):
    with pytest.raises(kiln.ArgumentError, match="one to three counts"):
        kiln.load(examples / "saxpy.nzsl").Saxpy[counts]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"x": np.zeros(4)}, r"`x`: expected f32 for dyn_array\[f32\], found f64"),
        ({"x": np.zeros(4, np.int32)}, "found i32"),
        ({"x": np.zeros(16, np.uint8)}, "found u8"),
        ({"x": np.zeros(4, ">f4")}, "big-endian float32"),
        ({"x": np.zeros(4, bool)}, "bool"),
        ({"x": np.zeros(4, object)}, "objects"),
        ({"x": np.zeros(4, [("a", "f4")])}, "expected f32, found record"),
        ({"x": "text"}, "str"),
        ({"x": [1, "two"]}, r"`x\[1\]`"),
        ({"y": [0.0] * 4}, "`y`: the kernel writes it"),
        ({"y": read_only(ramp(4))}, "read-only"),
        ({"y": np.lib.stride_tricks.as_strided(ramp(1), (4,), (0,))}, "broadcast"),
        ({"a": "2"}, "`a`: expected f32"),
        ({"a": 1e40}, "does not fit f32"),
        ({"b": 1}, "no resource, parameter or option `b`"),
    ],
)
def test_misfits_are_named(examples, changes, words):
    arguments = {"a": 2.0, "x": ramp(4), "y": ramp(4)} | changes
    with pytest.raises(kiln.ArgumentError, match=words):
        kiln.load(examples / "saxpy.nzsl").Saxpy[1](**arguments)
    assert list(arguments["y"]) in ([0, 1, 2, 3], [0] * 4)


def test_all_that_is_missing_is_named(examples):
    kernel = kiln.load(examples / "saxpy.nzsl").Saxpy
    with pytest.raises(TypeError, match="needs a value for `x` and `a`"):
        kernel[1](y=ramp(4))
    with pytest.raises(TypeError, match="by name"):
        kernel[1](2.0, ramp(4), ramp(4))
    with pytest.raises(TypeError, match="needs a size"):
        kernel(a=2.0, x=ramp(4), y=ramp(4))


def test_blocks_of_glsl_are_checked():
    launch = kiln.compile(SCALE_GLSL, "glsl").main[1]
    given = {"x": ramp(4), "y": ramp(4), "gain": 1, "count": 4}
    for changes, words in [
        ({"x": np.zeros(4, np.float16)}, "found f16"),
        ({"y": np.zeros(4, np.int32)}, "found i32"),
        ({"count": -1}, "-1 does not fit u32"),
        ({"count": 4.0}, "expected u32, found 4.0"),
        ({"values": ramp(4)}, "has a value already"),
        ({"p": (1, 4)}, "has a value already"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=words):
            launch(**given | changes)
    with pytest.raises(kiln.ArgumentError, match="needs a value for `count`$"):
        launch(x=ramp(4), y=ramp(4), gain=1)
    with pytest.raises(kiln.ArgumentError, match="no member `cuont`"):
        launch(x=ramp(4), y=ramp(4), p={"gain": 1, "cuont": 4})


def test_a_uniform_buffer_takes_values_in_any_form(device):
    module = kiln.compile(SCALE_WGSL, "wgsl", device=device)
    record = np.array((2, (0, 1), 3), module.dtype("Settings"))
    for given in [
        {"settings": (2, np.array([0.0, 1.0]), np.uint8(3))},
        {"settings": record},
        {"settings": record[()]},
        {"settings": kiln.array(record, device=device)},
        {"gain": 2, "bias": range(2), "count": 3},
    ]:
        y = np.zeros(4, np.float32)
        module.scale[1](x=[1, 2, 3, 4], y=y, **given)
        assert y.tolist() == [2, 5, 6, 0]


def test_strided_arrays(saxpy):
    x, whole = ramp(3, 4).T, np.zeros((8, 3), np.float32)
    saxpy[1](a=1.0, x=x, y=whole[::-2])
    assert whole[::-2].tolist() == x.tolist() and not whole[::2].any()

    both = ramp(8)
    saxpy[1](a=1.0, x=both[::2], y=both[1::2])
    assert both.tolist() == [0, 1, 2, 5, 4, 9, 6, 13]
    with pytest.raises(kiln.ArgumentError, match="`y`: it overlaps `x`.*strided"):
        saxpy[1](a=1.0, x=both[::2], y=both[:4])


@pytest.mark.parametrize("x, y", [((0, 8), (0, 8)), ((0, 8), (1, 8)), ((1, 9), (0, 5)), ((0, 10), (3, 6))])
def test_overlapping_views(device, x, y):
    found, expected = ramp(10), ramp(10)
    kiln.compile(WRITE_THEN_READ, device=device).Main[1](x=found[slice(*x)], y=found[slice(*y)])
    write_then_read(expected[slice(*x)], expected[slice(*y)])
    assert found.tolist() == expected.tolist()


def test_overlapping_vectors_out_of_step(device):
    memory = ramp(13)
    kiln.compile(VECTORS, device=device).Main[1](x=memory[5:13].reshape(2, 4), y=memory[2:6].reshape(1, 4))
    assert memory.tolist() == [0, 1, 9, 9, 9, 9, *range(6, 13)]


def test_overlapping_views_of_two_widths(device):
    if device == "opengl":
        return
    text = nzsl(
        "halves: storage[dyn_array[f16], readonly], y: storage[dyn_array[f32]]", "y[0] = f32(halves[0]);", size="1"
    )
    memory = np.arange(6, dtype=np.float16)
    kiln.compile(text, device=device).Main[1](halves=memory[1:5], y=memory[2:].view(np.float32))
    assert (memory[2:].view(np.float32)[0], memory[[0, 1, 4, 5]].tolist()) == (1, [0, 1, 4, 5])


def test_the_race_checker_sees_an_overlap(examples):
    memory = ramp(9)
    with pytest.raises(kiln.RaceError):
        kiln.load(examples / "saxpy.nzsl").Saxpy[1](a=1.0, x=memory[1:], y=memory[:-1])


def test_shapes_of_vectors(device):
    launch = kiln.compile(VECTORS, device=device).Main[1]
    for shape in [(12,), (3, 4), (1, 12), (3, 1, 4)]:
        y = np.zeros(shape, np.float32)
        launch(x=np.zeros(shape, np.float32), y=y)
        assert y.ravel().tolist() == [1, 2, 3, 4] * 3
    for shape in [(4, 3), (10,)]:
        with pytest.raises(kiln.ArgumentError, match=r"expected the shape \(n, 4\)"):
            launch(x=ramp(*shape), y=y)


def test_padded_vectors(device):
    text = nzsl("y: storage[dyn_array[vec3[f32]]]", "if (i < y.Size()) y[i] = y[i].zyx;")
    launch = kiln.compile(text, device=device).Main[1]
    packed, padded = ramp(4, 3), ramp(2, 4)
    launch(y=packed)
    launch(y=padded)
    assert packed.tolist() == ramp(4, 3)[:, ::-1].tolist()
    assert padded[:, :3].tolist() == [[2, 1, 0], [6, 5, 4]]
    # These could be four vectors, or three with padding.
    with pytest.raises(kiln.ArgumentError, match=r"\(n, 3\)"):
        launch(y=ramp(12))


def test_structs_as_structured_dtypes(device):
    module = kiln.compile(PARTICLES, "wgsl", device=device)
    exact = module.dtype("Particle")
    assert exact == module.dtype("particles") and exact.itemsize == 80 and exact.fields["velocity"][1] == 16
    fields = [("id", "u4"), ("position", "f4", 3), ("frame", "f4", (3, 3)), ("velocity", "f4", 2)]
    for dtype in (exact, fields):
        particles = np.zeros(3, dtype)
        particles["id"], particles["velocity"], particles["frame"][:, 2, :3] = [0, 1, 2], (1, 2), (10, 20, 30)
        module.step[1](particles=particles)
        assert particles["position"].tolist() == [[11, 22, 30], [11, 22, 31], [11, 22, 32]]
        assert particles["id"].tolist() == [1, 2, 3]
    for wrong, words in [
        (np.zeros(3, fields[1:]), "expected the fields"),
        (np.zeros(3, [("id", "f4"), *fields[1:]]), "`particles.id`: expected u32, found f32"),
        (np.zeros(3, [*fields[:3], ("velocity", "f4", 3)]), "`particles.velocity`: expected the shape"),
        (ramp(3, 20), "expected records or bytes"),
        (np.zeros(81, np.uint8), "80 bytes for each"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=words):
            module.step[1](particles=wrong)


def test_a_block_with_a_header(device):
    module = kiln.compile(
        """struct List { count: atomic<u32>, items: array<f32> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(1) fn push() { list.items[atomicAdd(&list.count, 1)] = f32(arrayLength(&list.items)); }""",
        "wgsl",
        device=device,
    )
    count, items = np.ones(1, np.uint32), np.zeros(3, np.float32)
    module.push[1](list={"count": count, "items": items})
    module.push[1](count=count, items=items)
    assert (count[0], items.tolist()) == (3, [0, 3, 3])
    record = np.zeros((), module.dtype("List", 2))
    module.push[1](list=record)
    assert (record["count"], record["items"].tolist()) == (1, [2, 0])
    with pytest.raises(kiln.ArgumentError, match="needs a value for `list.count`"):
        module.push[1](items=items)


def test_views_of_one_binding(device):
    module = kiln.compile(
        """#version 450
        layout(binding = 0) buffer A { float numbers[]; };
        layout(binding = 0) buffer B { uint bits[]; };
        void main() { bits[1] = bits[0] | 0x80000000u; numbers[2] = numbers[1] * 2.0; }""",
        "glsl",
        device=device,
    )
    numbers = np.array([1.5, 0, 0], np.float32)
    module.main[1](bits=numbers.view(np.uint32))
    assert numbers.tolist() == [1.5, -1.5, -3]
    with pytest.raises(kiln.ArgumentError, match="give only one"):
        module.main[1](numbers=numbers, bits=numbers.view(np.uint32))


def test_an_array_of_buffers(device):
    block = "[layout(std430)] struct Part { x: dyn_array[f32] }"
    text = nzsl("parts: array[storage[Part], 2]", "parts[1].x[0] = parts[0].x[1];", before=block, size="1")
    first, second = ramp(2), ramp(1)
    kiln.compile(text, device=device).Main[1](parts=[first, second])
    assert second[0] == 1


def test_addresses(device):
    launch, memory = kiln.compile(ADDRESSES, device=device).Main[1], ramp(8)
    if device in ("webgpu", "opengl"):
        with pytest.raises(kiln.CompileError, match="addresses"):
            launch(source=memory, to=memory, n=4)
        return
    launch(source=read_only(ramp(4)), to=memory[4:], n=4)
    launch(source=memory[1:], to=memory[1:3], n=2)
    assert memory.tolist() == [0, 2, 4, 3, 0, 2, 4, 6]


def test_what_an_address_may_lead_to():
    launch, y = kiln.compile(ADDRESSES).Main[1], ramp(4)
    for to, words in [
        (read_only(ramp(4)), "has written to `to`, and the array is read-only"),
        (np.zeros(4), "lead to `f32`, and this is an array of f64"),
        (np.zeros(4, object), "array of objects"),
        (ramp(8)[::2], "strided"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=words):
            launch(source=y, to=to, n=4)


def test_a_modules_own_dtypes_fit():
    module = kiln.compile(
        """struct Frame { axes: mat3x3f } struct Row { values: array<f32, 2> } struct List { n: u32, items: array<f32> }
        @group(0) @binding(0) var<uniform> frame: Frame;
        @group(0) @binding(1) var<storage, read_write> frames: array<Frame>;
        @group(0) @binding(2) var<storage, read_write> row: Row;
        @group(0) @binding(3) var<storage> list: List;
        @compute @workgroup_size(1) fn main() { frames[1] = frame; row.values[1] = list.items[1]; }""",
        "wgsl",
    )
    frames, row, lists = (
        np.zeros(4, module.dtype("Frame")),
        np.zeros((), module.dtype("Row")),
        np.ones(2, module.dtype("List", 2)),
    )
    frames["axes"][3, :, :3] = ramp(3, 3)
    for frame in (frames[3].copy(), frames[3:].copy()):
        frames["axes"][2] = 0
        module.main[1](frame=frame, frames=frames[::2], row=row, list=lists[:1])
        assert frames["axes"][2, :, :3].tolist() == ramp(3, 3).tolist() and row["values"].tolist() == [0, 1]
    with pytest.raises(kiln.ArgumentError, match="expected one record"):
        module.main[1](frame=frame, frames=frames, row=row, list=lists)


def test_padded_numbers():
    text = (
        "#version 450\nlayout(std140, binding = 0) buffer B { float y[]; }; void main() { y[1] = float(y.length()); }"
    )
    launch, flat, padded = kiln.compile(text, "glsl").main[1], ramp(3), ramp(2, 4)
    launch(y=flat)
    launch(y=padded)
    assert (flat[1], padded[1, 0]) == (3, 2)
    with pytest.raises(kiln.ArgumentError, match="found the shape"):
        launch(y=ramp(2, 3))


def test_what_other_kernels_use_is_ignored():
    text = nzsl(floats("x", "y"), "y[0] = 1.0;", size="1")
    y = ramp(1)
    kiln.compile(text).Main[1](x=None, y=y)
    assert y[0] == 1


class Exporter:
    """An array of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_dlpack_on_the_host(saxpy):
    y = np.zeros(8, np.float32)
    saxpy[1](a=2.0, x=Exporter(read_only(ramp(4))), y=Exporter(y[::2]))
    assert y.tolist() == [0, 0, 2, 0, 4, 0, 6, 0]
    with pytest.raises(kiln.ArgumentError, match="read-only"):
        saxpy[1](a=2.0, x=y, y=Exporter(read_only(ramp(4))))
    with pytest.raises(kiln.ArgumentError, match="found f64"):
        saxpy[1](a=2.0, x=Exporter(np.zeros(4)), y=y)
