// Ballots become arithmetic. Four invocations are one subgroup on every device.
// src: 0 5 0 7
// dst: 200 210 211 221 1301 1310 1301 1310 10014 20112 40308 80700 110 110 110 110
// subgroup-sizes: 4 32 64
#version 450
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Target { uint dst[]; };

void main() {
    uint lane = gl_SubgroupInvocationID;
    bool isSet = src[lane] != 0;
    uvec4 ballot = subgroupBallot(isSet);
    dst[lane] = subgroupBallotBitCount(ballot) * 100 + subgroupBallotInclusiveBitCount(ballot) * 10
        + subgroupBallotExclusiveBitCount(ballot);
    dst[4 + lane] = subgroupBallotFindLSB(ballot) * 1000 + subgroupBallotFindMSB(ballot) * 100
        + uint(subgroupInverseBallot(ballot)) * 10 + uint(subgroupBallotBitExtract(ballot, 3 - lane));
    dst[8 + lane] = gl_SubgroupEqMask.x * 10000 + gl_SubgroupLtMask.x * 100 + (gl_SubgroupGtMask.x & 15);
    dst[12 + lane] = uint(subgroupAllEqual(src[lane])) * 1000 + uint(subgroupAllEqual(src[0])) * 100
        + uint(subgroupOr(isSet)) * 10 + uint(subgroupXor(isSet));
}
