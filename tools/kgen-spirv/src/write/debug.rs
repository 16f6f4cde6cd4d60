//! What helps to debug a shader: `-g`'s source lines, and `--print native`.

use kiln_ir::{FormatId, Span, Type, Value};
use kiln_passes::runtime::{Printf, printf_format};
use rspirv::spirv::{NonsemanticDebugprintfOp, Op, OpenclStd100Op, SourceLanguage, StorageClass};

use super::Writer;
use super::arithmetic::OPENCL_STD;
use super::assembly::{Id, MAX_STRING_BYTES, operands, string};

/// For each source file, its name's id and the offset of each of its lines.
pub struct Lines(Vec<(Id, Vec<u32>)>);

impl Writer<'_> {
    pub(super) fn declare_sources(&mut self) -> Lines {
        let declare = |source: &kiln_ir::Source| {
            let file = self.out.declare_string(&source.path);
            let (mut op, mut head) = (Op::Source, operands![SourceLanguage::Unknown, 0u32, file]);
            let mut rest = &*source.text;
            while op == Op::Source || !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_STRING_BYTES));
                head.push(string(piece));
                self.out.sources.effect(op, &std::mem::take(&mut head));
                (op, rest) = (Op::SourceContinued, after);
            }
            let later_lines = source.text.match_indices('\n').map(|(newline, _)| newline as u32 + 1);
            (file, [0].into_iter().chain(later_lines).collect())
        };
        Lines(self.module.sources.iter().map(declare).collect())
    }

    /// Says where the instructions that follow come from.
    pub(super) fn mark_line(&mut self, span: Span) {
        self.out.span = span.or(self.out.span);
        let source = span.source.checked_sub(1).zip(self.lines.as_ref());
        if let Some((file, starts)) = source.and_then(|(index, lines)| lines.0.get(index as usize)) {
            let line = starts.partition_point(|&start| start <= span.start);
            self.effect(Op::Line, operands![*file, line as u32, span.start - starts[line - 1] + 1]);
        }
    }

    pub(super) fn write_print(&mut self, format: FormatId, args: &[Value]) {
        let types: Vec<Type> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let dialect = if self.env.is_opencl() { Printf::OpenCl } else { Printf::Vulkan };
        let text = printf_format(&self.module.formats[format], &types, dialect);
        self.out.limit(text.len(), MAX_STRING_BYTES, "bytes in a format string");
        let mut ids = self.values(args);
        if self.env.is_opencl() {
            ids.insert(0, self.c_string(&text));
            let status = self.ty(Type::I32);
            self.extended(OPENCL_STD, OpenclStd100Op::printf as u32, status, &ids);
        } else {
            self.require_extension_before(6, "SPV_KHR_non_semantic_info");
            ids.insert(0, self.out.declare_string(&text));
            let void = self.void_type();
            self.extended(
                "NonSemantic.DebugPrintf",
                NonsemanticDebugprintfOp::DebugPrintf as u32,
                void,
                &ids,
            );
        }
    }

    fn c_string(&mut self, text: &str) -> Id {
        let byte = self.byte_type();
        let array = self.array_type(byte, text.len() as u32 + 1);
        let bytes = text
            .bytes()
            .chain([0])
            .map(|each| self.out.intern(Op::Constant, Some(byte), operands![u32::from(each)]).into());
        let bytes = bytes.collect();
        let bytes = self.out.intern(Op::ConstantComposite, Some(array), bytes);
        let variable = self.declare_variable(StorageClass::UniformConstant, array, Some(bytes));
        let (pointer, first) = (self.pointer_type(StorageClass::UniformConstant, byte), self.u32(0));
        self.emit(Op::InBoundsPtrAccessChain, pointer, operands![variable, first, first])
    }
}
