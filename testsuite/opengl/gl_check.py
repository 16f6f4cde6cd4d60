#!/usr/bin/env python3
"""gl-check FILE...

Asks OpenGL to link each program, and compares what it then reports with FILE.json, the reflection: the place of every
scalar in every block, and the index of every slot that the code states. `A+B` gives a program of two stages.

Prints `ok ARGUMENT: COUNT offsets` or `fail ARGUMENT: message` for each. Exits with 1 if any fails.
"""

import ctypes
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gl_context import GL, Gl

Json = dict[str, Any]
# How many elements stand for an array that has no length.
SOME_ELEMENTS = 2
WORD = 4
# For each of OpenGL's types: the bytes of a scalar, the columns and the rows.
SHAPES = {
    **{first: (size, 1, 1) for first, size in ((0x1404, 4), (0x1405, 4), (0x1406, 4))},
    **{first: (8, 1, 1) for first in (0x140A, 0x140E, 0x140F)},
    **{first + n: (4, 1, n + 2) for first in (0x8B50, 0x8B53, 0x8DC6) for n in range(3)},
    **{first + n: (8, 1, n + 2) for first in (0x8FFC, 0x8FE9, 0x8FF5) for n in range(3)},
    **{first + n: (size, n + 2, n + 2) for first, size in ((0x8B5A, 4), (0x8F46, 8)) for n in range(3)},
    **{
        first + n: (size, *shape)
        for first, size in ((0x8B65, 4), (0x8F49, 8))
        for n, shape in enumerate(((2, 3), (2, 4), (3, 2), (3, 4), (4, 2), (4, 3)))
    },
}


class Fault(Exception):
    pass


@dataclass
class Variable:
    """A member of a block, as OpenGL reports it."""

    path: str
    offset: int
    scalars: set[int]


def link(gl: Gl, stages: list[tuple[str, Json]]) -> int:
    program: int = gl.CreateProgram()
    # OpenGL ES links no stage that draws by itself otherwise.
    gl.ProgramParameteri(program, GL.PROGRAM_SEPARABLE, len(stages) == 1 and stages[0][0].split()[2] == "es")
    log = ctypes.create_string_buffer(1 << 16)
    for text, reflection in stages:
        shader = gl.CreateShader(GL[reflection["entry_points"][0]["stage"].upper() + "_SHADER"])
        gl.ShaderSource(shader, 1, ctypes.byref(ctypes.c_char_p(text.encode())), None)
        gl.CompileShader(shader)
        if not gl.integer("GetShaderiv", shader, GL.COMPILE_STATUS):
            gl.GetShaderInfoLog(shader, len(log), None, log)
            raise Fault(log.value.decode())
        gl.AttachShader(program, shader)
        gl.DeleteShader(shader)
    gl.LinkProgram(program)
    if not gl.integer("GetProgramiv", program, GL.LINK_STATUS):
        gl.GetProgramInfoLog(program, len(log), None, log)
        raise Fault(log.value.decode())
    return program


def properties(gl: Gl, program: int, interface: GL, index: int, *names: GL) -> list[int]:
    values = (ctypes.c_int * len(names))()
    asked = (ctypes.c_uint * len(names))(*names)
    gl.GetProgramResourceiv(program, interface, index, len(names), asked, len(names), None, values)
    return list(values)


def variables(gl: Gl, program: int, interface: GL, block: int) -> Iterator[Variable]:
    for index in range(gl.integer("GetProgramInterfaceiv", program, interface, GL.ACTIVE_RESOURCES)):
        asked = (GL.BLOCK_INDEX, GL.TYPE, GL.OFFSET, GL.ARRAY_SIZE, GL.ARRAY_STRIDE, GL.MATRIX_STRIDE)
        owner, ty, offset, count, stride, column_stride = properties(gl, program, interface, index, *asked)
        name = ctypes.create_string_buffer(1 << 12)
        gl.GetProgramResourceName(program, interface, index, len(name), None, name)
        path = name.value.decode().partition(".")[2]
        if owner != block or re.search(r"(^|\.)(padding_at_\d+(\[0\])?|unused)$", path):
            continue
        # Of a storage block's own arrays, only the first element is listed.
        outer_count, outer_stride = 1, 0
        if interface == GL.BUFFER_VARIABLE and re.match(r"\w+\[0\].", path):
            outer = (GL.TOP_LEVEL_ARRAY_SIZE, GL.TOP_LEVEL_ARRAY_STRIDE)
            outer_count, outer_stride = properties(gl, program, interface, index, *outer)
        size, columns, rows = SHAPES[ty]
        scalars = {
            offset + whole * outer_stride + element * stride + column * column_stride + row * size
            for whole in range(outer_count or SOME_ELEMENTS)
            for element in range(count or SOME_ELEMENTS)
            for column in range(columns)
            for row in range(rows)
        }
        yield Variable(path, offset, scalars)


def parts(ty: Json, path: str, offset: int) -> Iterator[tuple[str, int, bool]]:
    """Each part of a reflected type: its path, its offset, and whether it is a scalar."""
    yield path, offset, ty["kind"] == "scalar"
    if ty["kind"] == "struct":
        for member in ty["members"]:
            yield from parts(member["type"], f"{path}.{member['name']}".lstrip("."), offset + member["offset"])
    elif ty["kind"] == "array":
        for index in range(ty["length"] or SOME_ELEMENTS):
            yield from parts(ty["element"], f"{path}[{index}]", offset + index * ty["stride"])
    elif ty["kind"] != "scalar":
        size = 8 if ty["scalar"].endswith("64") else WORD
        for column in range(ty.get("columns", 1)):
            for row in range(ty.get("rows") or ty["lanes"]):
                yield "", offset + column * ty.get("stride", 0) + row * size, True


def check_block(found: list[Variable], resource: Json, is_sized: bool) -> int:
    """Gives how many offsets it has compared. If `is_sized`, the block gives a run-time array a length."""
    stated = list(parts(resource["type"], "" if resource["type"]["kind"] == "struct" else "data", 0))
    offsets = {path: offset for path, offset, _ in stated}
    for variable in found:
        if offsets.get(variable.path, variable.offset) != variable.offset:
            raise Fault(f"{variable.path} is at {variable.offset}, not at {offsets[variable.path]}")
    expected = {offset for _, offset, is_scalar in stated if is_scalar}
    reported = {offset for variable in found for offset in variable.scalars}
    # A block that is read as rows of words has the padding too.
    is_words = [variable.path for variable in found] == ["data[0]"] and reported == set(
        range(0, len(reported) * WORD, WORD)
    )
    if is_sized:
        reported = {offset for offset in reported if offset <= max(expected)}
    if expected != reported and not (is_words and expected <= reported):
        raise Fault(f"in {resource['name']}, OpenGL and the reflection differ at byte {min(expected ^ reported)}")
    return len(expected)


def check_slot(gl: Gl, program: int, slot: Json, reflection: Json, states_bindings: bool) -> int:
    """Gives how many offsets it has compared. A driver may drop what no result depends on."""
    name, count = slot["name"].encode(), 0
    if slot["class"] in ("uniform_block", "storage_block"):
        is_uniform = slot["class"] == "uniform_block"
        blocks = GL.UNIFORM_BLOCK if is_uniform else GL.SHADER_STORAGE_BLOCK
        block = gl.GetProgramResourceIndex(program, blocks, name)
        if block < 0:
            return 0
        found = list(variables(gl, program, GL.UNIFORM if is_uniform else GL.BUFFER_VARIABLE, block))
        count = check_block(found, reflection["resources"][slot["resource"]], "bytes" in slot)
        [index] = properties(gl, program, blocks, block, GL.BUFFER_BINDING)
    elif (location := gl.GetUniformLocation(program, name)) >= 0 and slot["class"].endswith("_unit"):
        index = gl.integer("GetUniformiv", program, location)
    else:
        return 0
    if states_bindings and index != slot["index"]:
        raise Fault(f"{slot['name']} is at {index}, not at {slot['index']}")
    return count


def check(gl: Gl, argument: str) -> int:
    files = [Path(name) for name in argument.split("+")]
    stages = [(file.read_text(), json.loads(file.with_name(file.name + ".json").read_text())) for file in files]
    program, count = link(gl, stages), 0
    for text, reflection in stages:
        for slot in reflection["entry_points"][0].get("slots", []):
            if not re.search(rf"\b{slot['name']}\b", text):
                raise Fault(f"the code has no {slot['name']}")
            count += check_slot(gl, program, slot, reflection, "binding =" in text)
    gl.DeleteProgram(program)
    return count


def main() -> int:
    gl, status = Gl(), 0
    for argument in sys.argv[1:]:
        try:
            print(f"ok {argument}: {check(gl, argument)} offsets")
        except Fault as fault:
            print(f"fail {argument}: {' '.join(str(fault).split())}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
