//! Loads and stores of cooperative matrices: whole, through a window on a matrix in memory, and by decoding blocks.

use kiln_ir::codes::*;
use kiln_ir::{Border, MatrixOrder, Op, Scalar, Value, Values};
use kiln_syntax::Expr;

use super::matrix_functions::transposed;
use super::memory::SHARED;
use super::{Call, choose};
use crate::code::Actual;
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Place, Term, Typed};
use crate::types::Ty;

pub const ORDERS: [(&str, MatrixOrder); 2] =
    [("row_major", MatrixOrder::RowMajor), ("column_major", MatrixOrder::ColumnMajor)];

impl<'a> Resolver<'a> {
    pub(super) fn coop_load(&mut self, ty: Ty, call: Call<'a, '_>) -> Res<Term> {
        let ([first, stride, order, window @ ..], 3 | 5 | 6) = (call.args, call.args.len()) else {
            let forms = "`(place, stride, order)`, or `(place, stride, order, size, corner)` and perhaps a scalar or `clamp`";
            return Err(call.fits_no_form(forms).into());
        };
        let (place, mut operands) = self.matrix_memory(ty, first, stride, !window.is_empty(), call)?;
        self.check_readable(place, first.span())?;
        let order = choose(order, &ORDERS)?;
        let [size, corner, border @ ..] = window else {
            return Ok(self.run(Op::CoopLoad(order), &operands, ty, call));
        };
        operands.extend(self.window(size, corner)?);
        let element = self.ir(place.ty);
        let (border, fill) = match border {
            [word] if word.word() == Some("clamp") && self.symbol("clamp").is_none() => {
                (Border::Clamp, self.b.zero(element))
            }
            [fill] => (Border::Fill, self.value(fill, Some(place.ty))?.value),
            _ => (Border::Fill, self.b.zero(element)),
        };
        operands.push(fill);
        Ok(self.run(Op::CoopLoadWindow(order, border), &operands, ty, call))
    }

    pub(super) fn coop_store(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let ([matrix, first, stride, order, window @ ..], 4 | 6) = (call.args, call.args.len()) else {
            let forms = "`(matrix, place, stride, order)`, or `(matrix, place, stride, order, size, corner)`";
            return Err(call.fits_no_form(forms).into());
        };
        let matrix = self.value(matrix, None)?;
        let (place, mut operands) = self.matrix_memory(matrix.ty, first, stride, !window.is_empty(), call)?;
        self.check_writable(place, first.span())?;
        let order = choose(order, &ORDERS)?;
        operands.insert(0, matrix.value);
        let [size, corner] = window else {
            return Ok(self.run(Op::CoopStore(order), &operands, matrix.ty, call));
        };
        operands.extend(self.window(size, corner)?);
        Ok(self.run(Op::CoopStoreWindow(order), &operands, matrix.ty, call))
    }

    /// A `CoopMap` whose function finds an element's block and has it decoded. Blocks lie along the rows of that map,
    /// since neighbours in a row share work, so a column-major matrix is made transposed.
    pub(super) fn coop_decode(&mut self, ty: Ty, call: Call<'a, '_>) -> Res<Term> {
        let [first, stride, order, size, corner, length, decode] = call.exactly()?;
        let matrix = self.matrix_for(ty, call)?;
        let place = self.element_in(SHARED, first, call)?;
        self.check_readable(place, first.span())?;
        let stride = self.stride(stride)?;
        let is_transposed = choose(order, &ORDERS)? == MatrixOrder::ColumnMajor;
        let [rows, columns, row, column] = self.window(size, corner)?;
        let length = self.constant_in(length, 1..=u32::MAX, "the length of a block")?;
        let decode = self.applied(decode, "`(block, index: u32)`, where the block may be passed by `ref`")?;
        let (root, steps) = self.path_to(place.pointer);
        if !matches!(root, Value::Global(_)) {
            let error = error!(E0352, first.span(), "`coopDecode` takes a place in a global variable");
            return Err(error.help("name the buffer itself, in place of a parameter or an address").into());
        }

        let window = if is_transposed { [columns, rows, column, row] } else { [rows, columns, row, column] };
        let mut operands: Values = [stride].into_iter().chain(window).collect();
        // The function cannot be passed a pointer, so it takes the indices and follows the path again.
        for index in steps.iter().filter_map(|&(_, index)| index) {
            operands.push(self.b.convert(index, Scalar::U32.ty()));
        }
        let params = vec![Ty::U32; 2 + operands.len()];
        let function = self.make_function("decode_element", &params, call.span, |this, params| {
            let params: Values = params.iter().map(|param| param.value).collect();
            let (pointer, index, is_inside) = this.find_block(root, &steps, &params, length);
            let index = Arg::new(Typed::at_run_time(index, Ty::U32), call.span);
            let actuals = [Actual::Pointer(Place::new(pointer, place.ty), None), Actual::Value(index)];
            let (callee, values) = this.apply_to(decode, &actuals, Some(matrix.scalar))?;
            let decoded = this.b.op(Op::Call(callee), &values);
            let zero = this.b.zero(matrix.scalar.ty());
            Ok(Typed::at_run_time(
                this.b.op(Op::Select, &[is_inside, decoded, zero]),
                matrix.scalar.ty().into(),
            ))
        })?;
        let mapped = self.coop_type(if is_transposed { transposed(matrix) } else { matrix });
        let mapped = self.run_on_matrices(Op::CoopMap(function), &operands, mapped, call);
        Ok(if is_transposed { self.run(Op::CoopTranspose, &[mapped.value], ty, call) } else { mapped.into() })
    }

    /// The variable that `pointer` leads into, and each op on the way with its index.
    fn path_to(&self, mut pointer: Value) -> (Value, Vec<(Op, Option<Value>)>) {
        let mut steps = Vec::new();
        while let Some((op @ (Op::Index | Op::Member(_)), args)) = self.b.body.def_op(pointer) {
            steps.insert(0, (op, args.get(1).copied()));
            pointer = args[0];
        }
        (pointer, steps)
    }

    /// In the function of a decoding load: an element's block, its index there, and whether it is inside the matrix.
    /// Beyond the edge that is the first block. There is no branch, so that neighbours can share their loads.
    fn find_block(
        &mut self,
        root: Value,
        steps: &[(Op, Option<Value>)],
        params: &[Value],
        length: u32,
    ) -> (Value, Value, Value) {
        let &[row, column, stride, rows, columns, top, left, ref indices @ ..] = params else {
            unreachable!("`coop_decode` passes these")
        };
        let b = &mut self.b;
        let (length, zero) = (b.u32(length), b.u32(0));
        let (row, column) = (b.op(Op::Add, &[top, row]), b.op(Op::Add, &[left, column]));
        let (block, index) = (b.op(Op::Div, &[column, length]), b.op(Op::Rem, &[column, length]));
        let start = b.op(Op::Mul, &[block, length]);
        let has_row = b.op(Op::Lt, &[row, rows]);
        let [has_block, is_inside] = [start, column].map(|position| {
            let has_column = b.op(Op::Lt, &[position, columns]);
            b.op(Op::And, &[has_row, has_column])
        });
        let line = b.op(Op::Mul, &[row, stride]);
        let offset = b.op(Op::Add, &[line, block]);
        let offset = b.op(Op::Select, &[has_block, offset, zero]);

        let mut indices = indices.to_vec();
        if let Some(last) = indices.last_mut() {
            *last = b.op(Op::Add, &[*last, offset]);
        }
        let (mut pointer, mut indices) = (root, indices.into_iter());
        for &(op, index) in steps {
            let args: Values = [pointer].into_iter().chain(index.and_then(|_| indices.next())).collect();
            pointer = b.op(op, &args);
        }
        (pointer, index, is_inside)
    }

    /// The place, and the operands for it and the stride.
    fn matrix_memory(
        &mut self,
        ty: Ty,
        first: &'a Expr,
        stride: &'a Expr,
        has_window: bool,
        call: Call,
    ) -> Res<(Place, Values)> {
        let matrix = self.matrix_for(ty, call)?;
        let place = self.element_in(SHARED, first, call)?;
        let operands = Values::from_slice(&[place.pointer, self.stride(stride)?]);
        let load = Op::CoopLoad(MatrixOrder::RowMajor);
        let (fits, others) = if has_window || matrix.is_tile() {
            (place.ty == matrix.scalar.ty().into(), "")
        } else {
            let fits = self.b.module.result_type(&self.b.body, load, &operands, ty.as_ir()).is_ok();
            (fits, ", or other numbers or vectors with no gap between them")
        };
        if !fits {
            let (whole, each) = (self.show(ty), self.show(place.ty));
            let error = error!(E0351, first.span(), "{whole} cannot lie in an array of {each}");
            return Err(error.note(format!("the elements are `{}`{others}", matrix.scalar.name())).into());
        }
        Ok((place, operands))
    }

    fn stride(&mut self, expr: &'a Expr) -> Res<Value> {
        let stride = self.arg(expr)?;
        Ok(self.count_operand(&stride)?.value)
    }

    /// The rows and the columns of a matrix in memory, and the row and the column where a window on it starts.
    fn window(&mut self, size: &'a Expr, corner: &'a Expr) -> Res<[Value; 4]> {
        let [unsigned, signed] = [Scalar::U32, Scalar::I32].map(|scalar| Ty::vector(scalar, 2));
        let size = self.value(size, Some(unsigned))?;
        let corner = self.arg(corner)?;
        let is_signed = corner.operand.ty().is_none_or(|ty| ty == signed);
        let (start, span) = (self.coerce(&corner, if is_signed { signed } else { unsigned })?, corner.span);
        self.at(span);
        Ok([(size, 0), (size, 1), (start, 0), (start, 1)].map(|(pair, lane)| {
            let value = self.b.extract(pair.value, lane);
            let number = Typed { value, ty: self.b.type_of(value).into(), ..pair };
            self.convert(number, Scalar::U32, span).value
        }))
    }
}
