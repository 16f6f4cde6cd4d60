typedef struct { bool is_lit; float weight; float4 tint; } Sample;

Sample toggle(Sample sample);

Sample brighten(Sample sample, bool twice, float3 by) {
    sample.tint.xyz += twice ? 2.0f * by : by;
    return toggle(sample);
}
