// The CUDA side of cuda_calls.nzsl.
#include <cuda_fp16.h>

struct Padded {
  bool flag;
  double wide;
  half narrow;
  float3 point;
  float4 color;
  int counts[2];
};

extern "C" {
__device__ half our_half(half);
__device__ double our_scalars(bool, float, double, int, unsigned long long);
__device__ bool our_bool(long long);
__device__ float3 our_vectors(half2, float3, double2, uint4);
__device__ Padded our_struct(half, Padded);
__device__ void our_pointer(unsigned *);

__device__ half their_half(half x) { return our_half(x + half(1)) + half(0.25f); }

__device__ double their_scalars(bool flag, float x, double y, int i, unsigned long long j) {
  return our_scalars(!flag, x + 1, y + 1, i + 1, j * 2) + 0.5;
}

__device__ bool their_bool(long long x) { return !our_bool(-x); }

__device__ float3 their_vectors(half2 a, float3 b, double2 c, uint4 d) {
  float3 sum = our_vectors({a.y, a.x}, {b.z, b.y, b.x}, {c.y, c.x}, {d.w, d.z, d.y, d.x});
  return {sum.y, sum.z, sum.x};
}

__device__ Padded their_struct(half before, Padded padded) {
  padded.flag = !padded.flag, padded.wide += 1, padded.point.x += 10, padded.color.y += 20, padded.counts[0] -= 30;
  Padded back = our_struct(before + half(1), padded);
  back.narrow += half(4), back.counts[0] += 40;
  return back;
}

__device__ void their_pointer(unsigned *x) { *x += 1, our_pointer(x), *x += 2; }
}
