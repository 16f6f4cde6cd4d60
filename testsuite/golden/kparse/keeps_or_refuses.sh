# What the IR cannot hold, and is no hint, is refused by name. `!N` is a number that SPIR-V has not given out.
# RUN: . %s; try mode 'OpExecutionMode %main RoundingModeRTZ 32' 'OpExecutionMode %main StencilRefReplacingEXT' 'OpExecutionMode %main Xfb' 'OpExecutionMode %main PixelCenterInteger' 'OpExecutionMode %main !9999'
# RUN: . %s; try decoration 'OpDecorate %added !9999' 'OpDecorate %added SaturatedConversion' 'OpDecorate %added FPRoundingMode RTZ' 'OpDecorate %added FPFastMathMode !0x100' 'OpMemberDecorate %Data 0 XfbBuffer 0' 'OpDecorate %data Offset 0' 'OpDecorate %param FuncParamAttr ByVal' 'OpDecorateId %data AlignmentId %1' '%g = OpDecorationGroup OpDecorate %g Stream 1 OpGroupDecorate %g %data'
# RUN: . %s; try access 'OpStore %place %added !0x100' 'OpCopyMemory %place %place None NoAliasINTELMask %1' 'OpStore %place %added MakePointerAvailable %0' '%old = OpAtomicLoad %uint %place %0 %0' '%old = OpAtomicLoad %uint %place %1 %1' 'OpMemoryBarrier %1 %1'
# RUN: . %s; try access 'OpImageWrite %handle %0 %added SignExtend' 'OpImageWrite %handle %0 %added Lod %0' '%got = OpImageRead %uint %handle %0 !0x8000'
# RUN: . %s; try access '%e = OpExtInst %uint %amd UMin3AMD %0 %0 %0' '%e = OpExtInst %uint %glsl !99 %0' '%e = OpExtInst %uint %glsl IMix %0 %0 %0'
# RUN: . %s; try loop 'OpLoopMerge %end %head InitiationIntervalINTEL 1'; try selection 'OpSelectionMerge %join !4'; try function '%helper = OpFunction %void !0x10 %of_uint'
# Hints, and what the IR means anyway, are read.
# RUN: . %s; try decoration 'OpDecorate %added NoSignedWrap OpDecorate %added NonUniform OpDecorateId %added UniformId %1 OpDecorateId %data CounterBuffer %data OpMemberDecorateString %Data 0 UserSemantic "A" OpDecorate %param Restrict'
# RUN: . %s; try access 'OpImageWrite %handle %0 %added ZeroExtend|Nontemporal' '%e = OpExtInst %void %notes 7'; try loop 'OpLoopMerge %end %head MaxIterations 1'; try selection 'OpSelectionMerge %join Flatten'
# A stage that Kiln lacks is named, whatever its operands look like.
# RUN: cd %t; printf '#version 450\nlayout(points) in; layout(points, max_vertices = 1) out;\nvoid main() { gl_Position = gl_in[0].gl_Position; }' > a.geom; glslang -V --quiet a.geom -o a.spv; kparse a.spv 2>&1 | grep ^error
# shellcheck shell=bash

# Reads the module once with each text in place of the line that is marked with the first argument.
try() {
    local mark=$1 text
    shift
    for text; do
        module | sed "s/.*; $mark\$/$text/" | spirv-as - -o - | kparse 2>&1 | grep -E '^error|stage: ' | sed 's/.*stage: .*/read/' || true
    done
}

module() {
    cat << 'END'
OpCapability Shader
%glsl = OpExtInstImport "GLSL.std.450"
%amd = OpExtInstImport "SPV_AMD_shader_trinary_minmax"
%notes = OpExtInstImport "NonSemantic.Notes"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %data %image
OpExecutionMode %main LocalSize 1 1 1 ; mode
OpName %data "data"
OpName %added "added"
OpName %param "param"
OpMemberName %Data 0 "word"
; decoration
OpDecorate %data Binding 0
OpDecorate %image Binding 1
OpDecorate %Data Block
OpMemberDecorate %Data 0 Offset 0
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%fn = OpTypeFunction %void
%of_uint = OpTypeFunction %void %uint
%Data = OpTypeStruct %uint
%Image = OpTypeImage %uint 1D 0 0 0 2 R32ui
%to_data = OpTypePointer StorageBuffer %Data
%to_uint = OpTypePointer StorageBuffer %uint
%to_image = OpTypePointer UniformConstant %Image
%no = OpConstantFalse %bool
%0 = OpConstant %uint 0
%1 = OpConstant %uint 1
%data = OpVariable %to_data StorageBuffer
%image = OpVariable %to_image UniformConstant
%helper = OpFunction %void None %of_uint ; function
%param = OpFunctionParameter %uint
%only = OpLabel
OpReturn
OpFunctionEnd
%main = OpFunction %void None %fn
%start = OpLabel
%place = OpAccessChain %to_uint %data %0
%handle = OpLoad %Image %image
%added = OpIAdd %uint %1 %1
; access
%call = OpFunctionCall %void %helper %added
OpBranch %head
%head = OpLabel
OpLoopMerge %end %head None ; loop
OpBranchConditional %no %head %end
%end = OpLabel
OpSelectionMerge %join None ; selection
OpBranchConditional %no %then %join
%then = OpLabel
OpBranch %join
%join = OpLabel
OpReturn
OpFunctionEnd
END
}
