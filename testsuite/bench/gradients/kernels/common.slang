// What the kernels in Slang share. Each is built with and without each of two macros, and the fastest counts.
// A load from a buffer has a custom derivative, which adds into the gradient, as `DiffTensorView` does.

// Whether a function's values are kept for the backward sweep, or computed again.
#if RECOMPUTE
#define POLICY PreferRecompute
#else
#define POLICY PreferCheckpoint
#endif

typealias SharedGradient = RWStructuredBuffer<Atomic<float>>;

// With WAVE_SUMS, lanes that all add to one place sum their values first. Any lanes that happen to run together will
// do, and naming them saves Slang from tracking the active mask with a ballot at each branch.
[ForceInline]
void addShared<let N : int>(SharedGradient gradient, uint start, vector<float, N> value)
{
    // What was skipped needs no atomics.
    bool adds = any(value != 0);
#if WAVE_SUMS
    let mask = WaveGetConvergedMask();
    if (!WaveMaskAnyTrue(mask, adds))
        return;
    if (WaveMaskAllEqual(mask, start))
    {
        value = WaveMaskSum(mask, value);
        adds = WaveMaskIsFirstLane(mask);
    }
#endif
    if (adds)
        [ForceUnroll] for (int i = 0; i < N; i++)
            gradient[start + i].add(value[i]);
}
