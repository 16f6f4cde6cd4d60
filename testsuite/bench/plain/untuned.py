"""Twelve kernels from other fields, at odd sizes.

They show whether the passes for speed are general, so no pass and no constant of the cost model may be fitted to them.
"""

from kernel import Kernel, Scale, floats, words


def lattice_boltzmann(scale: Scale) -> Kernel:
    w, h = scale.side(3001) | 1, scale.side(2503) | 1
    body = """
        if (GX >= w || GY >= h) return;
        float pulled[9];
        float density = 0.0f, ux = 0.0f, uy = 0.0f;
        for (uint q = 0u; q < 9u; q++) {
            uint x = (GX + w + 1u - q % 3u) % w, y = (GY + h + 1u - q / 3u) % h;
            pulled[q] = f[(q * h + y) * w + x];
            density += pulled[q];
            ux += pulled[q] * (float(q % 3u) - 1.0f);
            uy += pulled[q] * (float(q / 3u) - 1.0f);
        }
        ux /= density;
        uy /= density;
        for (uint q = 0u; q < 9u; q++) {
            float weight = (q % 3u == 1u ? 4.0f : 1.0f) * (q / 3u == 1u ? 4.0f : 1.0f) / 36.0f;
            float along = ux * (float(q % 3u) - 1.0f) + uy * (float(q / 3u) - 1.0f);
            float rest = weight * density * (1.0f + 3.0f * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
            g[(q * h + GY) * w + GX] = pulled[q] + omega * (rest - pulled[q]);
        }"""
    return Kernel("lattice_boltzmann", (16, 16), (w, h), {"w": w, "h": h, "omega": 1.2}, {"f": floats(9 * w * h)}, {"g": floats(9 * w * h)}, body)


def pressure_jacobi(scale: Scale) -> Kernel:
    nx, ny, nz = (scale.side(side, 3) | 1 for side in (401, 387, 395))
    n = nx * ny * nz
    body = """
        if (GX < 1u || GY < 1u || GZ < 1u || GX + 1u >= nx || GY + 1u >= ny || GZ + 1u >= nz) return;
        uint i = (GZ * ny + GY) * nx + GX, plane = nx * ny;
        next[i] = (p[i - 1u] + p[i + 1u] + p[i - nx] + p[i + nx] + p[i - plane] + p[i + plane] - divergence[i]) / 6.0f;"""
    return Kernel("pressure_jacobi", (8, 8, 8), (nx, ny, nz), {"nx": nx, "ny": ny, "nz": nz}, {"p": floats(n), "divergence": floats(n)}, {"next": floats(n)}, body)


def advect(scale: Scale) -> Kernel:
    w, h = scale.side(7001) | 1, scale.side(5003) | 1
    body = """
        if (GX >= w || GY >= h) return;
        uint i = GY * w + GX;
        float x = min(max(float(GX) - dt * u[i], 0.0f), float(w - 2u));
        float y = min(max(float(GY) - dt * v[i], 0.0f), float(h - 2u));
        float s = x - floor(x), t = y - floor(y);
        uint j = uint(y) * w + uint(x);
        next[i] = (1.0f - t) * ((1.0f - s) * dye[j] + s * dye[j + 1u])
            + t * ((1.0f - s) * dye[j + w] + s * dye[j + w + 1u]);"""
    return Kernel("advect", (16, 16), (w, h), {"w": w, "h": h, "dt": 1.5}, {"u": floats(w * h), "v": floats(w * h), "dye": floats(w * h)}, {"next": floats(w * h)}, body)


def bitonic_step(scale: Scale) -> Kernel:
    n = scale.count(90_000_049) | 1
    body = """
        if (GX >= n) return;
        uint partner = GX ^ gap, own = keys[GX];
        uint other = partner < n ? keys[partner] : own;
        bool keeps_less = ((GX & run) == 0u) == (GX < partner);
        next[GX] = keeps_less ? min(own, other) : max(own, other);"""
    return Kernel("bitonic_step", (256,), (n,), {"n": n, "run": 8192, "gap": 512}, {"keys": words(n)}, {"next": words(n)}, body)


def rank_sort(scale: Scale) -> Kernel:
    lists = scale.count(20011) | 1
    body = """
        if (GX >= size || GY >= lists) return;
        uint key = keys[GY * size + GX], rank = 0u;
        for (uint j = 0u; j < size; j++) {
            uint other = keys[GY * size + j];
            if (other < key || (other == key && j < GX)) rank++;
        }
        sorted[GY * size + rank] = key;"""
    return Kernel("rank_sort", (64, 4), (251, lists), {"size": 251, "lists": lists}, {"keys": words(251 * lists)}, {"sorted": words(251 * lists)}, body)


def floyd_warshall(scale: Scale) -> Kernel:
    n = scale.side(9001) | 1
    body = """
        if (GX < n && GY < n) next[GY * n + GX] = min(d[GY * n + GX], d[GY * n + via] + d[via * n + GX]);"""
    return Kernel("floyd_warshall", (16, 16), (n, n), {"n": n, "via": 77}, {"d": floats(n * n)}, {"next": floats(n * n)}, body)


def page_rank(scale: Scale) -> Kernel:
    n = scale.count(3_000_017) | 1
    inputs = {"first": words(n + 1, 7 * n, is_sorted=True), "source": words(7 * n, n), "share": floats(n)}
    body = """
        if (GX >= n) return;
        float sum = 0.0f;
        for (uint edge = first[GX]; edge < first[GX + 1u]; edge++) sum += share[source[edge]];
        rank[GX] = (1.0f - damping) / float(n) + damping * sum;"""
    return Kernel("page_rank", (128,), (n,), {"n": n, "damping": 0.85}, inputs, {"rank": floats(n)}, body)


def fir_filter(scale: Scale) -> Kernel:
    n = scale.count(10_000_019) | 1
    body = """
        if (GX >= n) return;
        float sum = 0.0f;
        for (uint k = 0u; k < taps; k++)
            if (GX >= k) sum += h[k] * x[GX - k];
        y[GX] = sum;"""
    return Kernel("fir_filter", (256,), (n,), {"n": n, "taps": 127}, {"x": floats(n), "h": floats(127)}, {"y": floats(n)}, body)


def mix_tracks(scale: Scale) -> Kernel:
    n = scale.count(30_000_001) | 1
    body = """
        if (GX >= n) return;
        float gain = float(min(min(GX, n - 1u - GX), fade)) / float(fade);
        uint left = uint(min(drive * gain * a[GX], 1.0f) * 32767.0f);
        uint right = uint(min(drive * gain * b[GX], 1.0f) * 32767.0f);
        pcm[GX] = left | right << 16;"""
    return Kernel("mix_tracks", (256,), (n,), {"n": n, "fade": 48001, "drive": 1.5}, {"a": floats(n), "b": floats(n)}, {"pcm": words(n)}, body)


def murmur_hash(scale: Scale) -> Kernel:
    n = scale.count(40_000_003) | 1
    body = """
        if (GX >= n) return;
        uint h = seed;
        for (uint i = 0u; i < 3u; i++) {
            uint k = keys[3u * GX + i] * 0xcc9e2d51u;
            h ^= (k << 15 | k >> 17) * 0x1b873593u;
            h = (h << 13 | h >> 19) * 5u + 0xe6546b64u;
        }
        h ^= 12u;
        h = (h ^ h >> 16) * 0x85ebca6bu;
        h = (h ^ h >> 13) * 0xc2b2ae35u;
        hashes[GX] = h ^ h >> 16;"""
    return Kernel("murmur_hash", (256,), (n,), {"n": n, "seed": 12345}, {"keys": words(3 * n)}, {"hashes": words(n)}, body)


def ray_march(scale: Scale) -> Kernel:
    w, h = scale.side(1921) | 1, scale.side(1081) | 1
    body = """
        if (GX >= w || GY >= h) return;
        float dx = float(GX) / float(w) - 0.5f, dy = float(GY) / float(h) - 0.5f;
        float scale = inversesqrt(dx * dx + dy * dy + 1.0f), t = 0.0f;
        for (uint i = 0u; i < 24u; i++) {
            float nearest = 4.0f - t;
            for (uint s = 0u; s < count; s++) {
                float x = 0.5f + t * dx * scale - spheres[4u * s], y = 0.5f + t * dy * scale - spheres[4u * s + 1u];
                float z = t * scale - 1.0f - spheres[4u * s + 2u];
                nearest = min(nearest, sqrt(x * x + y * y + z * z) - 0.2f * spheres[4u * s + 3u]);
            }
            t += nearest;
            if (nearest < 1e-5f) break;
        }
        depth[GY * w + GX] = t;"""
    return Kernel("ray_march", (8, 8), (w, h), {"w": w, "h": h, "count": 23}, {"spheres": floats(4 * 23)}, {"depth": floats(w * h)}, body)


def sparse_ell(scale: Scale) -> Kernel:
    n = scale.count(5_000_011) | 1
    inputs = {"column": words(7 * n, n), "value": floats(7 * n), "x": floats(n)}
    body = """
        if (GX >= n) return;
        float sum = 0.0f;
        for (uint k = 0u; k < width; k++) sum += value[k * n + GX] * x[column[k * n + GX]];
        y[GX] = sum;"""
    return Kernel("sparse_ell", (256,), (n,), {"n": n, "width": 7}, inputs, {"y": floats(n)}, body)


KERNELS = [lattice_boltzmann, pressure_jacobi, advect, bitonic_step, rank_sort, floyd_warshall, page_rank, fir_filter, mix_tracks, murmur_hash, ray_march, sparse_ell]
