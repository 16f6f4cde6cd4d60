"""The examples that fit a picture by its gradients, at a small size."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import CHOSEN

# A fit takes hundreds of launches, so one software device is enough.
pytestmark = pytest.mark.parametrize("device", [it for it in CHOSEN if it in ("vulkan", "cuda")], indirect=True)

DECLARES_A_TEXTURE = """
    @group(0) @binding(0) var picture: texture_2d<f32>;
    @compute @workgroup_size(1) fn main() { _ = textureDimensions(picture); }"""


@pytest.fixture
def fit(examples, device, tmp_path):
    def run(name, *flags):
        """Gives the text that the example shows, its losses, and the colours of its picture."""
        png = tmp_path / "fit.png"
        command = [sys.executable, "-B", examples / f"fitting/{name}.py", png, "--device", device, *flags]
        shown = subprocess.check_output(command, text=True)
        command = ["krun", "--lang", "wgsl", "--bind", f"picture={png}", "--show", "picture"]
        picture = json.loads(subprocess.check_output(command, input=DECLARES_A_TEXTURE, text=True))
        return shown, [float(loss) for loss in re.findall(r"loss (\S+)", shown)], np.array(picture)[..., :3]

    return run


def test_gaussians_fit_a_picture(fit):
    _, losses, picture = fit("gaussians", "--size=40", "--count=60", "--steps=100")
    assert losses[-1] < losses[0] / 15
    target, _, fitted = np.hsplit(picture, 3)
    assert np.mean((fitted - target) ** 2) == pytest.approx(losses[-1], rel=0.05)


def test_materials_are_recovered(fit):
    shown, losses, picture = fit("material", "--size=32", "--steps=250")
    assert losses[-1] < losses[0] / 100_000
    found = [re.findall(r"\d\.\d+", line) for line in shown.splitlines() if line.startswith("ball")]
    hidden = [[1.0, 0.71, 0.29, 1.0, 0.35], [0.7, 0.04, 0.03, 0.0, 0.25], [0.1, 0.3, 0.65, 0.2, 0.8]]
    np.testing.assert_allclose(np.array(found, float), hidden, atol=0.01)
    target, _, fitted = np.vsplit(picture, 3)
    np.testing.assert_allclose(fitted, target, atol=0.01)
