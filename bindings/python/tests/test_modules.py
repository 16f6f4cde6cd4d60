"""Loading, options and diagnostics."""

import enum
import pickle
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sources import HEADER, SCALE_GLSL, SCALE_WGSL, floats, nzsl

import kiln

OPTIONS = nzsl(
    floats("y"),
    "if (i < y.Size()) { y[i] = Gain * f32(Width) + Tint.y; if (Negates) y[i] = -y[i]; }",
    before="""option Width: u32 = 4; option Gain: f32 = 1.0; option Negates: bool = false;
    option Tint: vec2[f32] = vec2[f32](0.0, 0.0);""",
    size="Width",
)


def test_the_readme_example(examples):
    readme = (examples.parents[1] / "README.md").read_text()
    example = readme.split("```python\n")[1].split("```")[0]
    ran = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True, check=True)
    assert ran.stdout == "[0. 1. 4. 9.]\n"


@pytest.mark.parametrize("fence", ["python", "python( gpu)?"])
def test_the_manual(examples, monkeypatch, request, fence):
    if "gpu" in fence:
        request.getfixturevalue("cuda")
    monkeypatch.chdir(examples.parents[1])
    blocks = [
        found["code"]
        for found in re.finditer(f"```{fence}\n(?P<code>.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    ]
    assert len(blocks) >= 4
    exec("".join(blocks), {})  # noqa: S102


def test_every_language(device, tmp_path):
    x = np.arange(40, dtype=np.float32)

    y = np.zeros_like(x)
    settings = {"gain": 2, "bias": (0.5, 1), "count": 40}
    kiln.compile(SCALE_WGSL, lang="wgsl", device=device).scale.over(40)(x=x, y=y, settings=settings)
    assert y.tolist() == (2 * x + np.tile([0.5, 1], 20)).tolist()

    glsl = kiln.compile(SCALE_GLSL, lang="glsl", device=device)
    glsl.main.over(40)(x=x, y=y, p={"gain": 3, "count": 40})
    assert y.tolist() == (3 * x).tolist()

    spirv = glsl.generate("spirv").code
    (tmp_path / "a.spv").write_bytes(spirv)
    for gain, module in enumerate([kiln.compile(spirv, device=device), kiln.load(tmp_path / "a.spv", device=device)]):
        module.main[2](x=x, values=y, gain=gain, count=40)
        assert y.tolist() == (gain * x).tolist()


def test_files_as_people_save_them(tmp_path):
    text = nzsl(floats("y"), "y[i] = 7.0; // größer", size="1")
    path = tmp_path / "déjà vu.nzsl"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    for module in (kiln.load(path), kiln.compile(path.read_bytes()), kiln.compile("\ufeff" + text)):
        y = np.zeros(1, np.float32)
        module.Main[1](y=y)
        assert y[0] == 7


def test_imports_from_folders_and_memory(tmp_path):
    library = '[nzsl_version("1.1")] module Lib; [export] fn Five() -> f32 { return 5.0; }'
    (tmp_path / "lib.nzsl").write_text(library)
    text = nzsl(floats("y"), "y[i] = Five();", before="import Five from Lib;", size="1")
    for keywords in ({"modules": [tmp_path]}, {"modules": str(tmp_path)}, {"sources": {"lib.nzsl": library}}):
        y = np.zeros(1, np.float32)
        kiln.compile(text, **keywords).Main[1](y=y)
        assert y[0] == 5


def test_options_as_keywords(device):
    module, y = kiln.compile(OPTIONS, device=device, defines={"Gain": 2}), np.zeros(9, np.float32)
    for options, expected in [({}, 8), ({"Width": 8}, 16), ({"Negates": True, "Gain": 0.5}, -2), ({"Tint": (0, 1)}, 9)]:
        module.Main.over(9)(y=y, **options)
        assert y.tolist() == [expected] * 9
    module.specialize(Width=np.int64(2)).Main[lambda given: len(given["y"]) // given["Width"]](y=y)
    assert y.tolist() == [4] * 8 + [9]
    assert module.Main.specialize(Width=16).workgroup_size == (16, 1, 1)
    assert module.options["Width"] == kiln.Option("Width", "option", "u32", 4, ())


def test_an_option_without_a_default_waits_for_the_launch():
    class Mode(enum.Enum):
        Double = 0

    before = "enum Mode { Keep, Double } option Chosen: Mode;"
    module = kiln.compile(nzsl(floats("y"), "if (Chosen == Mode.Double) y[i] *= 2.0;", before=before, size="1"))
    y = np.ones(1, np.float32)
    module.Main[1](y=y, Chosen=Mode.Double)
    assert y[0] == 2
    with pytest.raises(kiln.CompileError, match="Chosen"):
        module.Main[1](y=y)


def test_overrides_and_macros():
    wgsl = """override Gain: f32; @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() { y[0] = Gain; }"""
    x, y = np.full(1, 3, np.float32), np.zeros(1, np.float32)
    kiln.compile(wgsl, "wgsl").main[1](y=y, Gain=1.5)
    assert y[0] == 1.5
    kernel = kiln.compile(SCALE_GLSL, "glsl").main
    for squares, expected in [(True, 9), (False, 6), (None, 6)]:
        kernel[1](x=x, y=y, gain=2, count=1, SQUARES=squares)
        assert y[0] == expected


def test_a_size_sees_what_the_options_have_come_to():
    wgsl = "override Tile = 2u; override Items = Tile * 2; @compute @workgroup_size(Items) fn main() {}"
    nzsl_text = nzsl("", "", before="option Tile: u32 = 2; option Items: u32 = Tile * 2;", size="Items")
    seen = []
    for module in (kiln.compile(wgsl, "wgsl").main, kiln.compile(nzsl_text).Main):
        for options in ({}, {"Tile": 1}, {"Items": None}, {"Items": "3"}):
            module[lambda given: seen.append(given["Items"]) or 1](**options)
    assert seen == [4, 2, 4, 3] * 2


def test_a_macro_that_has_been_given_is_a_keyword():
    text = "#version 450\nlayout(local_size_x = WIDTH) in; layout(binding = 0) buffer B { uint y[]; };\nvoid main() { y[gl_LocalInvocationIndex] = 1; }"
    y = np.zeros(3, np.uint32)
    kiln.compile(text, "glsl", WIDTH=1).main[1](y=y, WIDTH=2)
    assert y.tolist() == [1, 1, 0]


def test_a_variant_is_compiled_once(tmp_path, monkeypatch):
    kernel, x = kiln.compile(SCALE_GLSL, "glsl").main, np.full(1, 3, np.float32)
    kernel[1](x=x, y=x.copy(), gain=2, count=1, SQUARES=1)
    # Without glslang, no further variant can be compiled.
    monkeypatch.setenv("PATH", str(tmp_path))
    y = x.copy()
    kernel[1](x=x, y=y, gain=2, count=1, SQUARES=1)
    assert y[0] == 9
    with pytest.raises(kiln.CompileError, match="glslang"):
        kernel[1](x=x, y=y, gain=2, count=1, SQUARES=2)


def test_a_compile_error_is_text_and_data():
    with pytest.raises(kiln.CompileError) as caught:
        kiln.compile(HEADER + "fn F() -> f32 { return é + 1.0; }", name="größe.nzsl")
    error = pickle.loads(pickle.dumps(caught.value))
    first = error.diagnostics[0]
    assert (first.severity, first.place) == ("error", kiln.Place("größe.nzsl", 3, 24, 3, 25))
    assert f"error[{first.code}]" in str(error) and "return é + 1.0" in str(error)
    assert kiln.explain(first.code) and kiln.explain("E9999") is None


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        ({"flags": ["--fast"]}, kiln.CompileError, "--fast"),
        ({"device": "metal"}, kiln.ArgumentError, "no device `metal`"),
        ({"Widht": 2}, kiln.CompileError, "Widht"),
        ({"Width": -1}, kiln.CompileError, "Width"),
        ({"Width": object()}, kiln.ArgumentError, "cannot be"),
        ({"timeout": -1}, kiln.ArgumentError, "seconds"),
        ({"modules": ["nowhere"]}, kiln.CompileError, "nowhere"),
    ],
)
def test_wrong_settings(keywords, kind, words):
    with pytest.raises(kind, match=words):
        kiln.compile(OPTIONS, **keywords)


def test_what_is_not_there():
    with pytest.raises(kiln.CompileError, match="cannot read `nothing.nzsl`"):
        kiln.load("nothing.nzsl")
    with pytest.raises(AttributeError, match=r"\['Main'\]"):
        kiln.compile(OPTIONS).Mian  # noqa: B018


def test_warnings_point_at_the_caller():
    with pytest.warns(kiln.KilnWarning, match="W0360") as caught:
        kiln.compile(nzsl(floats("y"), "y[i] == 1.0;"))
    assert [warning.filename for warning in caught] == [__file__]


def test_generated_code_is_the_tools(examples):
    module = kiln.load(examples / "saxpy.nzsl", arch="sm_90")
    for target in ("spirv", "wgsl", "ptx"):
        command = ["kiln", examples / "saxpy.nzsl", "--arch", "sm_90", "--emit", target]
        code = module.generate(target).code
        assert (code if target == "spirv" else code.encode()) == subprocess.check_output(command)


def test_deep_nesting_on_a_small_stack():
    results = []

    def work():
        y = np.zeros(1, np.float32)
        kiln.compile(nzsl(floats("y"), "if (i == 0) {" * 200 + "y[0] = 1.0;" + "}" * 200)).Main[1](y=y)
        results.append(y[0])

    threading.stack_size(128 << 10)
    try:
        thread = threading.Thread(target=work)
        thread.start()
    finally:
        threading.stack_size(0)
    thread.join()
    assert results == [1]
