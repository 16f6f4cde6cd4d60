// Stream compaction as it is written by hand, with one atomic for each warp.
//
//   compact values FILE       writes the input: 2^26 random words, half of them odd
//   compact time FILE KEPT    checks that this kernel and the file KEPT both hold the odd words of FILE, in any
//                             order; then prints the kernel's median time in ms
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>
#include <vector>

using u32 = unsigned;

__global__ void __launch_bounds__(256) compact(u32 n, const u32 *__restrict__ values, u32 *__restrict__ kept, u32 *count) {
  u32 i = blockIdx.x * 256 + threadIdx.x, lane = threadIdx.x % 32;
  u32 value = i < n ? values[i] : 0;
  u32 keepers = __ballot_sync(~0u, value & 1), first = 0;
  if (lane == 0 && keepers) first = atomicAdd(count, __popc(keepers));
  first = __shfl_sync(~0u, first, 0);
  if (value & 1) kept[first + __popc(keepers & ((1u << lane) - 1))] = value;
}

static void require(bool holds, const char *otherwise) {
  if (holds) return;
  std::fprintf(stderr, "compact: %s\n", otherwise);
  std::exit(1);
}

static void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

static std::vector<u32> read_words(const char *path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  require(bool(file), "cannot read an input");
  std::vector<u32> words(file.tellg() / 4);
  file.seekg(0).read(reinterpret_cast<char *>(words.data()), words.size() * 4);
  return words;
}

// The same for the same odd words in any order.
static unsigned long long digest(const std::vector<u32> &words) {
  unsigned long long sum = 0;
  for (unsigned long long word : words) {
    unsigned long long mixed = word * 0x9e3779b97f4a7c15;
    sum += (word & 1) * (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
  }
  return sum;
}

int main(int argc, char **argv) {
  if (argc == 3 && argv[1] == std::string("values")) {
    std::vector<u32> words(1 << 26);
    std::generate(words.begin(), words.end(), std::mt19937());
    return !std::ofstream(argv[2], std::ios::binary).write(reinterpret_cast<char *>(words.data()), words.size() * 4);
  }
  require(argc == 4 && argv[1] == std::string("time"), "usage: compact values FILE | compact time FILE KEPT");

  std::vector<u32> words = read_words(argv[2]), theirs = read_words(argv[3]);
  u32 n = words.size(), *values, *kept, *count, total;
  check(cudaMalloc(&values, n * 4ull));
  check(cudaMalloc(&kept, n * 4ull));
  check(cudaMalloc(&count, 4));
  check(cudaMemcpy(values, words.data(), n * 4ull, cudaMemcpyHostToDevice));
  cudaEvent_t start, end;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  std::vector<float> times(25);
  for (float &time : times) {
    check(cudaMemset(count, 0, 4));
    check(cudaEventRecord(start));
    compact<<<(n + 255) / 256, 256>>>(n, values, kept, count);
    check(cudaEventRecord(end));
    check(cudaEventSynchronize(end));
    check(cudaEventElapsedTime(&time, start, end));
  }

  check(cudaMemcpy(&total, count, 4, cudaMemcpyDeviceToHost));
  std::vector<u32> ours(total);
  check(cudaMemcpy(ours.data(), kept, total * 4ull, cudaMemcpyDeviceToHost));
  require(digest(ours) == digest(words), "the CUDA kernel's result is wrong");
  require(digest(theirs) == digest(words) && theirs.size() == total, "the pipe's contents are wrong");
  std::sort(times.begin(), times.end());
  std::printf("%.4f\n", times[times.size() / 2]);
}
