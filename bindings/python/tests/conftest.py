"""Each test that takes `device` runs on every device. Those that need an NVIDIA GPU are skipped without one."""

import os
from pathlib import Path

import pytest

import kiln

DEVICES = ["cpu", "vulkan", "webgpu", "opencl", "opengl", "cuda"]
CHOSEN = os.environ.get("KILN_DEVICES", ",".join(DEVICES)).split(",")
EXAMPLES = Path(__file__).resolve().parents[3] / "pipelines/examples"


def require_cuda():
    try:
        kiln.zeros(1, device="cuda")
    except kiln.DeviceError:
        if "KILN_DEVICES" in os.environ:
            raise
        pytest.skip("it needs an NVIDIA GPU")


@pytest.fixture(params=[device for device in DEVICES if device in CHOSEN])
def device(request):
    if request.param == "cuda":
        require_cuda()
    return request.param


@pytest.fixture
def cuda():
    require_cuda()


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def saxpy(device):
    return kiln.load(EXAMPLES / "saxpy.nzsl", device=device).Saxpy
