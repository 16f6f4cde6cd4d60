"""Buffers, textures, pipes, threads, and what a run reports."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sources import HEADER, ID, PARTICLES, WRITE_THEN_READ, floats, nzsl, write_then_read

import kiln

PRINTS = nzsl(
    floats("y"), 'print("{} is {}", i, y[i]); y[i] += 1.0; assert(y[i] < 3.0, "too large: {}", y[i]);', size="2"
)

TRANSPOSE = f"""{HEADER}
option Side: u32 = 32;
option Padding: u32 = 0;
option Factor: f32 = 1.0;
[auto_binding] external {{ x: storage[dyn_array[f32], readonly], y: storage[dyn_array[f32]] }}
workgroup_shared {{ tile: array[array[f32, Side + Padding], Side] }}
[entry(compute), workgroup(Side, Side)]
fn Transpose([builtin(local_invocation_indices)] t: vec3[u32], [builtin(workgroup_indices)] group: vec3[u32], n: u32) {{
    let corner = group.xy * Side;
    tile[t.y][t.x] = x[(corner.y + t.y) * n + corner.x + t.x];
    workgroupBarrier();
    y[(corner.x + t.y) * n + corner.y + t.x] += tile[t.x][t.y] * Factor;
}}"""


def test_buffers_last_between_launches(examples, device):
    saxpy = kiln.load(examples / "saxpy.nzsl").Saxpy
    x, y = kiln.array([1, 2, 3], np.float32, device), kiln.zeros(3, device=device)
    for _ in range(3):
        saxpy.over(len(y))(a=2.0, x=x, y=y)
    assert y.numpy().tolist() == [6, 12, 18]
    x.write(1)
    saxpy[1](a=1.0, x=x, y=y)
    saxpy[1](a=1.0, x=np.ones(3, np.float32), y=y)
    assert np.asarray(y).tolist() == [8, 14, 20]
    with pytest.raises(kiln.ArgumentError, match="found i32"):
        saxpy[1](a=1.0, x=kiln.zeros(3, np.int32, device), y=y)


def test_one_buffer_twice(device):
    expected = np.arange(5, dtype=np.float32)
    buffer = kiln.array(expected, device=device)
    kiln.compile(WRITE_THEN_READ).Main[1](x=buffer, y=buffer)
    write_then_read(expected, expected)
    assert buffer.numpy().tolist() == expected.tolist()


def test_buffers_of_structs(device):
    module = kiln.compile(PARTICLES, "wgsl")
    particles = kiln.zeros(2, module.dtype("Particle"), device)
    module.step[1](particles=particles)
    module.step[1](particles=particles)
    assert particles.numpy()["position"].tolist() == [[0, 0, 1]] * 2


def test_a_buffer_takes_fields_by_name():
    module = kiln.compile(PARTICLES, "wgsl")
    given = np.zeros(2, [("id", "u4"), ("velocity", "f4", 2), ("frame", "f4", (3, 3)), ("position", "f4", 3)])
    given["id"], given["frame"] = [5, 6], np.eye(3)
    held = kiln.array(given, module.dtype("Particle")).numpy()
    assert (
        held["id"].tolist() == [5, 6]
        and held["frame"][1].tolist() == np.eye(3, 4).tolist()
        and not held["position"].any()
    )
    assert kiln.array(np.eye(2, 4), ("f4", (4,))).numpy().tolist() == np.eye(2, 4).tolist()
    with pytest.raises(kiln.ArgumentError, match="expected the fields"):
        kiln.array(given[["id"]], module.dtype("Particle"))


def test_a_module_with_a_device_copies_from_others(examples, device):
    y = kiln.zeros(2, device=device)
    kiln.load(examples / "saxpy.nzsl", device="cpu").Saxpy[1](a=2.0, x=[1, 2], y=y)
    assert y.numpy().tolist() == [2, 4]


def test_buffers_of_two_devices(examples, device):
    if device in ("cpu", "cuda"):
        return
    x, y = kiln.zeros(1, device=device), kiln.zeros(1, device="opencl" if device == "vulkan" else "vulkan")
    with pytest.raises(kiln.ArgumentError, match="`x` and `y` are on different devices"):
        kiln.load(examples / "saxpy.nzsl").Saxpy[1](a=2.0, x=x, y=y)


def test_textures(device):
    module = kiln.compile(
        """@group(0) @binding(0) var picture: texture_2d<f32>;
        @group(0) @binding(1) var reader: sampler;
        @group(0) @binding(2) var result: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(result, id.xy, textureSampleLevel(picture, reader, vec2f(0.75 + f32(id.x) / 2, 0.5), 0));
        }""",
        "wgsl",
        device=device,
    )
    picture = np.array([[[255, 0, 0, 255], [0, 51, 0, 255]]], np.uint8)
    result = np.zeros((1, 2, 4), np.uint8)
    module.main[1](picture=picture, reader=kiln.Sampler("nearest", "repeat"), result=result)
    assert result.tolist() == picture[:, ::-1].tolist()

    colours = np.zeros((1, 2, 3), np.float32)
    module.main[1](picture=kiln.Texture(picture, format="rgba16float"), result=colours)
    np.testing.assert_allclose(colours, [[[0, 0.2, 0]] * 2], atol=1e-3)
    for changes, words in [
        ({"result": np.zeros((1, 2, 4))}, "float64 cannot take"),
        ({"picture": np.zeros(4, np.uint8)}, r"\(height, width\)"),
        ({"reader": picture}, "expected a `Sampler`"),
        ({"reader": kiln.Sampler("cubic")}, "`cubic`"),
    ]:
        with pytest.raises(kiln.ArgumentError, match=words):
            module.main[1](**{"picture": picture, "result": result} | changes)


def test_a_comparison_sampler(device):
    if device == "opencl":
        return
    text = nzsl(
        f"depths: depth_sampler2D[f32], {floats('y')}",
        "y[0] = depths.SampleDepthCompLevel(vec2[f32](0.5, 0.5), 0.25);",
        size="1",
    )
    launch, y = kiln.compile(text, device=device).Main[1], np.zeros(1, np.float32)
    for compare, expected in [("less", 1), ("greater", 0)]:
        launch(depths=kiln.Texture(np.ones((1, 1), np.float32), sampler=kiln.Sampler(compare=compare)), y=y)
        assert y[0] == expected


def test_pipes(device):
    module = kiln.compile(
        f"""{HEADER}
        pipe Numbers: u32; [min_capacity(8)] pipe Odd: u32; [min_capacity(8)] pipe Squares: u32;
        [entry(compute), workgroup(1)]
        fn Filter(count: u32) {{ for k in u32(0) -> count {{ let n = Numbers.Read(); if (n % 2 == 1) Odd.Write(n); }} }}
        [entry(compute), workgroup(1)]
        fn Square({ID}, count: u32) {{ for k in u32(0) -> count / 2 {{ let n = Odd.Read(); Squares.Write(n * n); }} }}""",
        device=device,
    )
    arrived = (module.Filter[1] | module.Square[1])(Numbers=np.arange(6, dtype=np.uint32), count=6)
    assert arrived["Squares"].tolist() == [1, 9, 25]
    with pytest.raises(kiln.ArgumentError, match="`Filter` shares the pipe `Odd` with `Square`"):
        module.Filter[1](Numbers=[1], count=1)


def test_prints_and_asserts(device, capsys):
    launch, y = kiln.compile(PRINTS, name="a.nzsl", device=device).Main[1], kiln.array([0, 1], np.float32, device)
    launch(y=y)
    assert capsys.readouterr().out == "0 is 0.0\n1 is 1.0\n"
    with pytest.raises(kiln.AssertError, match="a.nzsl:8:.*too large: 3.0") as caught:
        launch(y=y)
    assert [diagnostic.place.line for diagnostic in caught.value.diagnostics] == [8]
    assert capsys.readouterr().out == "0 is 1.0\n1 is 2.0\n"
    assert y.numpy().tolist() == [2, 3]
    kiln.compile(PRINTS, device=device, print="off").Main[1](y=y)
    assert capsys.readouterr().out == "" and y.numpy().tolist() == [3, 4]


def test_faults_are_exceptions():
    y = np.zeros(2, np.float32)
    racy = nzsl(floats("y"), "y[0] = f32(i) + 1.0;", size="2")
    with pytest.raises(kiln.RaceError, match="race") as caught:
        kiln.compile(racy).Main[1](y=y)
    assert caught.value.diagnostics[0].place.line == 8 and not y.any()
    kiln.compile(racy, ignore_races=True).Main[1](y=y)
    assert y[0] in (1, 2)

    stray = nzsl(floats("y"), "y[i] = 5.0;", size="4")
    with pytest.raises(kiln.RunError, match="out of range"):
        kiln.compile(stray).Main[1](y=y)
    kiln.compile(stray, bounds="safe").Main[1](y=y)
    assert y.tolist() == [5, 5]
    with pytest.raises(kiln.RunError, match="endless"):
        kiln.compile(nzsl(floats("y"), "while (y[0] > 0.0) {}"), step_budget=1000).Main[1](y=y)


def test_ctrl_c_stops_the_interpreter():
    y = np.zeros(1, np.uint32)
    launch = kiln.compile(nzsl("y: storage[u32]", "for k in 0 -> 1000 { atomicAdd(y, 1); }")).Main[1 << 24]
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        launch(y=y)
    signal.signal(signal.SIGALRM, previous)
    assert y[0] == 0


def test_threads_share_a_kernel_and_a_device(saxpy, device):
    def work(factor):
        x, y = np.arange(300, dtype=np.float32), kiln.zeros(300, device=device)
        for _ in range(5):
            saxpy.over(300)(a=factor, x=x, y=y)
        return y.numpy().tolist() == (5 * factor * x).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(12)))


def test_a_lost_device_can_be_caught(device):
    if device not in ("vulkan", "cuda"):
        return
    # Software drivers end one endless loop by themselves, but not loops within loops.
    endless = nzsl("y: storage[dyn_array[u32]]", "while (atomicLoad(y[0]) == 0) {" * 3 + "atomicAdd(y[1], 1);}}}")
    program = f"""
import sys, numpy as np, kiln
launch = kiln.compile({endless!r}, device="{device}", timeout=0.3).Main[4]
try:
    launch(y=np.zeros(2, np.uint32))
except kiln.DeviceError as error:
    print(error.diagnostics[0].code)
sys.exit(7)"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (ran.stdout, ran.returncode) == ("E0854\n", 7)


def test_profile():
    launch = kiln.compile(TRANSPOSE, name="t.nzsl").Transpose[2, 2]
    x, y = np.ones(4096, np.float32), np.zeros(4096, np.float32)
    profile = launch.profile(x=x, y=y, n=64)
    assert [(line.line, line.conflicts) for line in profile.lines] == [(12, 0), (14, 3968)]
    assert profile.total.stored == 512 and "t.nzsl:14" in str(profile) and not y.any()
    assert launch.profile(x=x, y=y, n=64, Padding=1).total.conflicts == 0


def test_tune(device):
    launch = kiln.compile(TRANSPOSE, device=device).Transpose.over(16, 16)
    x, y = np.arange(256, dtype=np.float32).reshape(16, 16), kiln.zeros((16, 16), device=device)
    ranking = launch.tune(
        [{"Side": 8}, {"Side": 4, "Padding": 1}, {"Side": 8, "Factor": 2}, {"Side": 0}], x=x, y=y, n=16
    )
    right = [trial for trial in ranking if trial.error is None]
    assert {trial.options["Side"] for trial in right} == {4, 8}
    assert [trial.seconds for trial in right] == sorted(trial.seconds for trial in right)
    assert [(trial.options, trial.is_wrong) for trial in ranking if trial.error and not trial.merge] == [
        ({"Side": 8, "Factor": 2}, True),
        ({"Side": 0}, False),
    ]
    assert "wrong" in str(ranking) and not y.numpy().any()
    ranking.best.launch(x=x, y=y, n=16)
    assert y.numpy().tolist() == x.T.tolist()
    assert launch.tune({"Factor": [1, 2]}, x=x, y=y, n=16, Side=8, Factor=1)[-1].is_wrong
    with pytest.raises(kiln.CompileError):
        launch.tune({"Side": [0]}, x=x, y=y, n=16)
