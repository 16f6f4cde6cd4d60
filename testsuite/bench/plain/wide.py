"""Twelve ordinary kernels from machine learning and imaging. The passes for speed are tuned on these."""

from kernel import Kernel, Scale, floats, words


def bias_gelu(scale: Scale) -> Kernel:
    n = 50257 * scale.count(2003)
    body = """
        if (GX >= n) return;
        float v = x[GX] + bias[GX % cols];
        y[GX] = 0.5f * v * (1.0f + tanh(0.79788456f * (v + 0.044715f * v * v * v)));"""
    return Kernel("bias_gelu", (256,), (n,), {"n": n, "cols": 50257}, {"x": floats(n), "bias": floats(50257)}, {"y": floats(n)}, body)


def rms_norm(scale: Scale) -> Kernel:
    rows = scale.count(20000)
    body = """
        float s = 0.0f;
        for (uint c = LX; c < cols; c += 256u) { float v = x[BX * cols + c]; s += v * v; }
        s = subgroupAdd(s);
        if (LX % 32u == 0u) part[LX / 32u] = s;
        barrier();
        s = 0.0f;
        for (uint k = 0u; k < 8u; k++) s += part[k];
        float r = inversesqrt(s / float(cols) + 1e-6f);
        for (uint c = LX; c < cols; c += 256u) y[BX * cols + c] = x[BX * cols + c] * r * w[c];"""
    return Kernel("rms_norm", (256,), (256 * rows,), {"cols": 5120}, {"x": floats(rows * 5120), "w": floats(5120)}, {"y": floats(rows * 5120)}, body, "float part[8];")


def stencil_odd_pitch(scale: Scale) -> Kernel:
    n = scale.side(10000) + 1
    body = """
        if (GX == 0u || GY == 0u || GX >= n - 1u || GY >= n - 1u) return;
        uint i = GY * n + GX;
        y[i] = 0.2f * (x[i] + x[i - 1u] + x[i + 1u] + x[i - n] + x[i + n]);"""
    return Kernel("stencil_odd_pitch", (32, 8), (n, n), {"n": n}, {"x": floats(n * n)}, {"y": floats(n * n)}, body)


def blur_5x5(scale: Scale) -> Kernel:
    w, h = scale.side(7680), scale.side(4320)
    body = """
        if (GX >= w || GY >= h) return;
        float s = 0.0f;
        for (int j = -2; j <= 2; j++)
            for (int i = -2; i <= 2; i++)
                s += k[(j + 2) * 5 + i + 2]
                    * x[min(max(int(GY) + j, 0), int(h) - 1) * int(w) + min(max(int(GX) + i, 0), int(w) - 1)];
        y[GY * w + GX] = s;"""
    return Kernel("blur_5x5", (16, 16), (w, h), {"w": w, "h": h}, {"x": floats(w * h), "k": floats(25)}, {"y": floats(w * h)}, body)


def transpose_naive(scale: Scale) -> Kernel:
    w, h = scale.side(10000), scale.side(9000)
    body = """
        if (GX < w && GY < h) y[GX * h + GY] = x[GY * w + GX];"""
    return Kernel("transpose_naive", (16, 16), (w, h), {"w": w, "h": h}, {"x": floats(w * h)}, {"y": floats(w * h)}, body)


def gemv(scale: Scale) -> Kernel:
    rows, cols = 4 * scale.side(3584), 32 * scale.side(256)
    body = """
        uint row = GX / 32u;
        float s = 0.0f;
        for (uint c = LX % 32u; c < cols; c += 32u) s += a[row * cols + c] * x[c];
        s = subgroupAdd(s);
        if (LX % 32u == 0u && row < rows) y[row] = s;"""
    return Kernel("gemv", (128,), (32 * rows,), {"rows": rows, "cols": cols}, {"a": floats(rows * cols), "x": floats(cols)}, {"y": floats(rows)}, body)


def matmul_naive(scale: Scale) -> Kernel:
    n = scale.side(2000)
    body = """
        if (GX >= n || GY >= n) return;
        float s = 0.0f;
        for (uint k = 0u; k < n; k++) s += a[GY * n + k] * b[k * n + GX];
        c[GY * n + GX] = s;"""
    return Kernel("matmul_naive", (16, 16), (n, n), {"n": n}, {"a": floats(n * n), "b": floats(n * n)}, {"c": floats(n * n)}, body)


def adam(scale: Scale) -> Kernel:
    n = scale.count(50_000_001)
    body = """
        if (GX >= n) return;
        float m1 = 0.9f * m[GX] + 0.1f * g[GX], v1 = 0.999f * v[GX] + 0.001f * g[GX] * g[GX];
        m[GX] = m1; v[GX] = v1;
        p[GX] -= rate * m1 / (sqrt(v1) + 1e-8f);"""
    return Kernel("adam", (256,), (n,), {"n": n, "rate": 0.001}, {"g": floats(n)}, {name: floats(n) for name in "pmv"}, body)


def grey_pixels(scale: Scale) -> Kernel:
    w, h = scale.side(15360), scale.side(8640)
    body = """
        if (GX >= w || GY >= h) return;
        uint p = x[GY * w + GX], g = (77u * (p & 255u) + 150u * (p >> 8 & 255u) + 29u * (p >> 16 & 255u)) >> 8;
        y[GY * w + GX] = g * 65793u | (p & 4278190080u);"""
    return Kernel("grey_pixels", (16, 16), (w, h), {"w": w, "h": h}, {"x": words(w * h)}, {"y": words(w * h)}, body)


def block_scan(scale: Scale) -> Kernel:
    n = scale.count(100_000_003)
    body = """
        tile[LX] = GX < n ? x[GX] : 0u;
        barrier();
        for (uint d = 1u; d < 256u; d *= 2u) {
            uint t = LX >= d ? tile[LX - d] : 0u;
            barrier();
            tile[LX] += t;
            barrier();
        }
        if (GX < n) y[GX] = tile[LX];"""
    return Kernel("block_scan", (256,), (n,), {"n": n}, {"x": words(n)}, {"y": words(n)}, body, "uint tile[256];")


def nearest_centre(scale: Scale) -> Kernel:
    n = scale.count(2_000_000)
    body = """
        if (GX >= n) return;
        float best = 1e30f;
        for (uint j = 0u; j < k; j++) {
            float s = 0.0f;
            for (uint d = 0u; d < 16u; d++) { float t = x[GX * 16u + d] - c[j * 16u + d]; s += t * t; }
            best = min(best, s);
        }
        y[GX] = best;"""
    return Kernel("nearest_centre", (256,), (n,), {"n": n, "k": 100}, {"x": floats(16 * n), "c": floats(1600)}, {"y": floats(n)}, body)


def embedding(scale: Scale) -> Kernel:
    tokens = scale.count(32768)
    n = tokens * 3072
    body = """
        if (GX < n) y[GX] = table[ids[GX / dim] % words * dim + GX % dim];"""
    return Kernel("embedding", (256,), (n,), {"n": n, "dim": 3072, "words": 32000}, {"table": floats(32000 * 3072), "ids": words(tokens)}, {"y": floats(n)}, body)


KERNELS = [bias_gelu, rms_norm, stencil_odd_pitch, blur_5x5, transpose_naive, gemv, matmul_naive, adam, grey_pixels, block_scan, nearest_centre, embedding]
