"""Each kernel's data and launch, and the same function in PyTorch."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Dimensions = tuple[int, int, int]


@dataclass(frozen=True)
class Grid:
    counts: Dimensions
    block: Dimensions = (256, 1, 1)


@dataclass(frozen=True)
class Problem:
    """The peers take the inputs, the output's gradient, the inputs' gradients and the scalars, in that order."""

    size: str
    inputs: dict[str, Tensor]
    scalars: dict[str, int | float]
    output: str
    # Takes the inputs and the scalars by name. What is differentiated comes as a tensor.
    model: Callable[..., Tensor]
    grid: Grid
    hand_grid: Grid | None = None


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(low, high)


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def threads(count: int) -> Grid:
    return Grid((math.ceil(count / 256), 1, 1))


def gaussians(width: int = 1280, height: int = 720, count: int = 50_000) -> Problem:
    tile, faint = 16, 1 / 255
    centres = torch.rand(count, 2) * torch.tensor([width, height])
    angles, sizes = uniform(0, math.pi, count), uniform(math.log(2), math.log(12), count, 1, 2).exp()
    rotations = torch.stack([angles.cos(), -angles.sin(), angles.sin(), angles.cos()], -1).view(count, 2, 2)
    # Each matrix is a sequence of columns.
    shapes = rotations / sizes
    colors = torch.cat([torch.rand(count, 3), uniform(0.1, 1, count, 1)], -1)

    # A tile lists the Gaussians whose bounding boxes touch it.
    across, down = width // tile, height // tile
    corners = torch.cartesian_prod(torch.arange(down), torch.arange(across)).flip(-1) * tile
    reach = (rotations * sizes).norm(dim=-1) * (2 * (colors[:, 3:] / faint).log()).sqrt()
    touches = ((corners[:, None] + tile / 2 - centres).abs() < reach + tile / 2).all(-1)
    lengths = touches.sum(-1)
    lists, starts = touches.nonzero()[:, 1].int(), functional.pad(lengths.cumsum(0), (1, 0)).int()

    # PyTorch takes every tile at once, with the lists padded to the longest.
    slots = torch.arange(int(lengths.max()))
    is_listed = slots < lengths[:, None]
    padded = lists[(starts[:-1, None] + slots).clamp(max=len(lists) - 1)].flatten()
    pixels = corners[:, None] + torch.cartesian_prod(torch.arange(tile), torch.arange(tile)).flip(-1) + 0.5

    def model(centres: Tensor, shapes: Tensor, colors: Tensor, **_: object) -> Tensor:
        centre, shape, color = (
            it.index_select(0, padded).view(len(corners), len(slots), -1) for it in (centres, shapes, colors)
        )
        dx, dy = (pixels[:, None, :, axis] - centre[..., axis, None] for axis in (0, 1))
        u, v = (shape[..., row, None] * dx + shape[..., 2 + row, None] * dy for row in (0, 1))
        alpha = (color[..., 3:] * (-0.5 * (u * u + v * v)).exp()).clamp(max=0.99)
        alpha = alpha * (is_listed[..., None] & (alpha >= faint))
        logarithms = (-alpha).log1p()
        transmittance = (logarithms.cumsum(1) - logarithms).exp()
        weights = alpha * transmittance * (transmittance >= 0.001)
        tiles = weights.mT @ functional.pad(color[..., :3], (0, 1), value=1)
        return tiles.view(down, across, tile, tile, 4).transpose(1, 2).reshape(-1, 4)

    return Problem(
        f"{count:,} on {width} x {height}, at most {len(slots)} a tile",
        {"centres": centres, "shapes": shapes, "colors": colors, "lists": lists, "starts": starts},
        {"width": width, "height": height},
        "picture",
        model,
        Grid((across, down, 1), (tile, tile, 1)),
    )


def shading(width: int = 1920, height: int = 1080, light_count: int = 8) -> Problem:
    # A rippled wall that faces the camera, so that neighbours mostly see the same lights.
    pixels = width * height
    y, x = torch.cartesian_prod(torch.linspace(-2, 2, height), torch.linspace(-4, 4, width)).unbind(-1)
    positions = torch.stack([x, y, 0.3 * (3 * x).sin() + 0.3 * (3 * y).sin() - 6, torch.ones(pixels)], -1)
    slopes = torch.stack([-0.9 * (3 * x).cos(), -0.9 * (3 * y).cos(), torch.ones(pixels)], -1)
    normals = torch.cat([slopes + 0.05 * torch.randn(pixels, 3), uniform(0.3, 0.9, pixels, 1)], -1)
    lights = torch.zeros(light_count, 2, 4)
    lights[:, 0, :3] = uniform(-1, 1, light_count, 3) * torch.tensor([4, 2, 1]) - torch.tensor([0, 0, 3])
    lights[:, 1, :3] = uniform(1, 10, light_count, 3)

    def model(positions: Tensor, normals: Tensor, albedos: Tensor, lights: Tensor, **_: object) -> Tensor:
        position, roughness, albedo, metallic = positions[:, :3], normals[:, 3:], albedos[:, :3], albedos[:, 3:]
        n, v = functional.normalize(normals[:, :3], dim=-1), functional.normalize(-position, dim=-1)
        to_light = lights[:, None, 0, :3] - position
        direction = functional.normalize(to_light, dim=-1)
        h = functional.normalize(direction + v, dim=-1)
        nl, nv, nh = dot(n, direction).relu(), dot(n, v).clamp(min=0.0001), dot(n, h).relu()
        a2, k = roughness**4, (roughness + 1) ** 2 / 8
        distribution = a2 / (math.pi * (nh * nh * (a2 - 1) + 1) ** 2)
        visibility = 0.25 / ((nl * (1 - k) + k) * (nv * (1 - k) + k))
        f0 = 0.04 + (albedo - 0.04) * metallic
        fresnel = f0 + (1 - f0) * (1 - dot(v, h)).clamp(0, 1) ** 5
        brdf = (1 - fresnel) * (albedo * (1 - metallic) / math.pi) + fresnel * (distribution * visibility)
        color = (brdf * lights[:, None, 1, :3] * (nl / dot(to_light, to_light))).sum(0)
        return functional.pad(color, (0, 1), value=1)

    return Problem(
        f"{width} x {height}, {light_count} lights",
        {"positions": positions, "normals": normals, "albedos": torch.rand(pixels, 4), "lights": lights},
        {"pixels": pixels, "lightCount": light_count},
        "picture",
        model,
        threads(pixels),
    )


def layer_norm(rows: int = 8192, width: int = 4096) -> Problem:
    return Problem(
        f"{rows} x {width}",
        {"x": torch.randn(rows, width) + 1, "weight": uniform(0.5, 1.5, width), "bias": torch.randn(width)},
        {"width": width},
        "y",
        lambda x, weight, bias, width: functional.layer_norm(x, [width], weight, bias),
        Grid((rows, 1, 1)),
        hand_grid=Grid((rows // 8, 1, 1), (512, 1, 1)),
    )


def swiglu(rows: int = 4096, width: int = 14336) -> Problem:
    count = rows * width
    return Problem(
        f"{rows} x {width}",
        {"gate": torch.randn(count), "up": torch.randn(count)},
        {"count": count},
        "y",
        lambda gate, up, count: functional.silu(gate) * up,
        threads(count),
        hand_grid=threads(count // 4),
    )


def orbits(count: int = 1_000_000, steps: int = 250) -> Problem:
    angles, radii = uniform(0, 2 * math.pi, count), uniform(0.7, 2, count)
    speeds = uniform(0.8, 1.2, count) * radii.rsqrt()
    first = torch.stack([radii * angles.cos(), radii * angles.sin(), -speeds * angles.sin(), speeds * angles.cos()], -1)

    def model(first: Tensor, count: int, steps: int, dt: float, mass: Tensor, drag: Tensor) -> Tensor:
        x, y, vx, vy = first.T.contiguous()
        for _ in range(steps):
            pull, kept = mass * dt * (x * x + y * y + 0.1) ** -1.5, 1 - drag * dt * vx.hypot(vy)
            vx, vy = vx * kept - x * pull, vy * kept - y * pull
            x, y = x + vx * dt, y + vy * dt
        return torch.stack([x, y, vx, vy], -1)

    return Problem(
        f"{count:,} for {steps} steps",
        {"first": first},
        {"count": count, "steps": steps, "dt": 0.02, "mass": 1.0, "drag": 0.05},
        "last",
        model,
        threads(count),
    )


PROBLEMS: dict[str, Callable[[], Problem]] = {
    make.__name__: make for make in (gaussians, shading, layer_norm, swiglu, orbits)
}
