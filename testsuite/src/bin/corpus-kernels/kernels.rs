//! The kernels, with the inputs that their projects would give them.

use kiln_ir::Scalar::{self, F16, F32, U32};

use crate::data::Fill::{self, Choices, Floats, Integers, Quantized, Zeros};

pub struct Kernel {
    pub path: &'static str,
    /// `BLOCK: member=value ..`; the other members are zero.
    pub parameters: String,
    pub launches: String,
    pub buffers: Vec<(&'static str, Fill)>,
    /// The buffer to compare, and what it holds.
    pub result: &'static str,
    pub scalar: Scalar,
    pub tolerance: f64,
}

/// Small, and of sizes that leave workgroups partly empty.
pub fn checked() -> Vec<Kernel> {
    let (m, n, k) = (100, 37, 160);
    let shape = Rows { columns: 300, rows: 5, planes: 3 };
    let heads = Rows { columns: 64, rows: 5, planes: 7 };
    vec![
        tiled_product("ggml/mul_mat_reg_tile_f32.wgsl", floats(F32, m * k), [m, n, k]),
        tiled_product("ggml/mul_mat_reg_tile_f16.wgsl", floats(F16, m * k), [m, n, k]),
        tiled_product("ggml/mul_mat_reg_tile_q4_0.wgsl", Quantized(m * k / 32), [m, n, k]),
        vector_product("ggml/mul_mat_vec_f32.wgsl", floats(F32, 50 * 1312), [50, 1312]),
        vector_product("ggml/mul_mat_vec_f16_subgroup.wgsl", floats(F16, 50 * 1312), [50, 1312]),
        vector_product("ggml/mul_mat_vec_q4_0.wgsl", Quantized(50 * 1312 / 32), [50, 1312]),
        softmax(shape),
        masked_softmax(shape),
        rope(heads),
        half_rope(heads),
        by_rows(
            "ggml/row_norm_rms_f32.wgsl",
            shape,
            &format!("{} {} eps=1e-5", shape.strides("src"), shape.strides("dst")),
        ),
        by_rows(
            "ggml/row_norm_norm_f32.wgsl",
            shape,
            &format!("{} {} eps=1e-5", shape.strides("src"), shape.strides("dst")),
        ),
        by_rows("ggml/sum_rows.wgsl", shape, &shape.strides("src")),
        Kernel { parameters: "params: ne0=300".into(), ..by_rows("ggml/cumsum.wgsl", shape, "") },
        Kernel {
            parameters: "params: ne0=300".into(),
            scalar: U32,
            tolerance: 0.0,
            ..by_rows("ggml/argmax_vec4.wgsl", shape, "")
        },
        argsort(),
        by_elements("ggml/unary_gelu_f32.wgsl", shape, &format!("stride_src0=1 {}", shape.strides("src"))),
        by_elements(
            "ggml/scale.wgsl",
            shape,
            &format!("{} {} scale=0.7 bias=-2", shape.strides("src"), shape.strides("dst")),
        ),
        swiglu(shape),
        convolution(),
        prefix_sum(3 * 4096 + 1000),
        path_tags("vello/pathtag_reduce.wgsl", vec![("reduced", Zeros(5 * 4))]),
        path_tags(
            "vello/pathtag_scan_small.wgsl",
            vec![("reduced", Integers(1000, 5 * 256)), ("tag_monoids", Zeros(5 * 1024))],
        ),
        draw_reduce(),
        backdrop(),
        tile_alloc(),
        game_of_life(),
    ]
}

/// Large enough to fill a data-centre card.
pub fn timed() -> Vec<Kernel> {
    vec![
        tiled_product("ggml/mul_mat_reg_tile_f32.wgsl", floats(F32, 2048 * 2048), [2048; 3]),
        vector_product("ggml/mul_mat_vec_f32.wgsl", floats(F32, 6144 * 4096), [6144, 4096]),
        softmax(Rows { columns: 2048, rows: 256, planes: 16 }),
        rope(Rows { columns: 128, rows: 32, planes: 2048 }),
        prefix_sum(1 << 24),
    ]
}

/// A dense tensor of ggml's.
#[derive(Clone, Copy)]
struct Rows {
    columns: u32,
    rows: u32,
    planes: u32,
}

impl Rows {
    fn count(self) -> u32 {
        self.columns * self.rows * self.planes
    }

    fn extents(self) -> String {
        format!("ne0={} ne1={} ne2={}", self.columns, self.rows, self.planes)
    }

    fn strides(self, tensor: &str) -> String {
        let [row, plane, all] = [self.columns, self.columns * self.rows, self.count()];
        format!("stride_{tensor}1={row} stride_{tensor}2={plane} stride_{tensor}3={all}")
    }
}

fn floats(scalar: Scalar, count: u32) -> Fill {
    Floats(scalar, -2.0, 2.0, count)
}

/// Compares the last buffer, as floats.
fn kernel(
    path: &'static str,
    parameters: String,
    workgroups: u32,
    buffers: Vec<(&'static str, Fill)>,
) -> Kernel {
    let (result, launches) = (buffers[buffers.len() - 1].0, format!("main:{workgroups}"));
    Kernel { path, parameters, launches, buffers, result, scalar: F32, tolerance: 1e-5 }
}

fn exactly(kernel: Kernel) -> Kernel {
    Kernel { scalar: U32, tolerance: 0.0, ..kernel }
}

fn product(path: &'static str, weights: Fill, [m, n, k]: [u32; 3], workgroups: u32) -> Kernel {
    let stride = if let Quantized(_) = weights { k / 32 } else { k };
    let parameters = format!(
        "params: m={m} n={n} k={k} stride_01={stride} stride_11={k} bs02=1 bs03=1 broadcast2=1 broadcast3=1"
    );
    let buffers = vec![("src0", weights), ("src1", floats(F32, n * k)), ("dst", Zeros(m * n))];
    // These round to f16 on the way, and WGSL lets a device round either way.
    Kernel { tolerance: 2e-3, ..kernel(path, parameters, workgroups, buffers) }
}

fn tiled_product(path: &'static str, weights: Fill, [m, n, k]: [u32; 3]) -> Kernel {
    product(path, weights, [m, n, k], m.div_ceil(32) * n.div_ceil(32))
}

fn vector_product(path: &'static str, weights: Fill, [m, k]: [u32; 2]) -> Kernel {
    product(path, weights, [m, 1, k], m.div_ceil(4))
}

/// A workgroup for each row.
fn by_rows(path: &'static str, shape: Rows, parameters: &str) -> Kernel {
    let buffers = vec![("src", floats(F32, shape.count())), ("dst", Zeros(shape.count()))];
    kernel(path, format!("params: {} {parameters}", shape.extents()), shape.rows * shape.planes, buffers)
}

/// An invocation for each element.
fn by_elements(path: &'static str, shape: Rows, parameters: &str) -> Kernel {
    let launches = format!("main:{}", shape.count().div_ceil(256));
    Kernel { launches, ..by_rows(path, shape, &format!("ne={} {parameters}", shape.count())) }
}

fn softmax(shape: Rows) -> Kernel {
    let parameters = format!("{} {} ne12=1 ne13=1 scale=1.5", shape.strides("src0"), shape.strides("dst"));
    by_rows("ggml/soft_max_f32.wgsl", shape, &parameters)
}

fn masked_softmax(shape: Rows) -> Kernel {
    let mut kernel = Kernel { path: "ggml/soft_max_mask_f16_sink.wgsl", ..softmax(shape) };
    kernel.parameters += &format!(" stride_src11={} max_bias=8 n_head_log2=2 m0=0.5 m1=0.25", shape.columns);
    kernel.buffers.extend([("mask", floats(F16, shape.count())), ("sinks", floats(F32, shape.planes))]);
    kernel
}

fn rope_parameters(shape: Rows) -> String {
    format!(
        "params: {} {} {} n_threads={} n_dims={} theta_scale=0.866 attn_factor=1 freq_scale=0.5 ext_factor=1 corr_dim0=4 corr_dim1=20",
        shape.extents(),
        shape.strides("src0"),
        shape.strides("dst"),
        shape.count() / 2,
        shape.columns
    )
}

fn rope(shape: Rows) -> Kernel {
    let buffers = vec![
        ("src0", floats(F32, shape.count())),
        ("src1", Integers(100, shape.planes)),
        ("src2", Floats(F32, 1.0, 4.0, shape.columns / 2)),
        ("dst", Zeros(shape.count())),
    ];
    // WGSL asks little of `sin` and `cos`.
    Kernel {
        tolerance: 1e-3,
        ..kernel("ggml/rope_f32.wgsl", rope_parameters(shape), shape.count().div_ceil(512), buffers)
    }
}

/// In place, and in the NeoX order.
fn half_rope(shape: Rows) -> Kernel {
    let buffers = vec![("src1", Integers(100, shape.planes)), ("src0", floats(F16, shape.count()))];
    let kernel = kernel(
        "ggml/rope_f16.wgsl",
        rope_parameters(shape) + " mode=2",
        shape.count().div_ceil(512),
        buffers,
    );
    Kernel { scalar: F16, tolerance: 2e-3, ..kernel }
}

fn argsort() -> Kernel {
    let shape = Rows { columns: 200, rows: 3, planes: 2 };
    let parameters =
        format!("{} {} src_ne0=200 top_k=200 npr=1 nrows=6", shape.strides("src"), shape.strides("dst"));
    exactly(by_rows("ggml/argsort_asc.wgsl", shape, &parameters))
}

fn swiglu(shape: Rows) -> Kernel {
    let strides = ["src0", "src1", "dst"].map(|tensor| shape.strides(tensor)).join(" ");
    let buffers = vec![
        ("src0", floats(F32, shape.count())),
        ("src1", floats(F32, shape.count())),
        ("dst", Zeros(shape.count())),
    ];
    Kernel { buffers, ..by_elements("ggml/glu_swiglu_f32.wgsl", shape, &strides) }
}

/// Five 3 x 3 filters over four channels of 19 x 13, padded to keep that size.
fn convolution() -> Kernel {
    let parameters = "params: sw0=1 sw1=3 sw2=9 sw3=36 si0=1 si1=19 si2=247 si3=988 so0=1 so1=19 so2=247 so3=1235 \
        KW=3 KH=3 IC=4 IW=19 IH=13 OW=19 OH=13 OC_out=5 N_out=1 s0=1 s1=1 p0=1 p1=1 d0=1 d1=1";
    let buffers = vec![("weights", floats(F32, 180)), ("input", floats(F32, 988)), ("output", Zeros(1235))];
    kernel("ggml/conv2d_f32.wgsl", parameters.into(), 5, buffers)
}

/// Reduce, then scan. `count` is a multiple of four.
fn prefix_sum(count: u32) -> Kernel {
    let blocks = count.div_ceil(4096);
    let path = "gpu-prefix-sums/GPUPrefixSumsWebGPUapis/SharedShaders/rts.wgsl";
    let parameters = format!("info: size={count} vec_size={} thread_blocks={blocks}", count / 4);
    let buffers =
        vec![("scan_in", Integers(100, count)), ("reduction", Zeros(blocks)), ("scan_out", Zeros(count))];
    let launches = format!("reduce:{blocks} spine_scan:1 downsweep:{blocks}");
    Kernel { launches, ..exactly(kernel(path, parameters, 0, buffers)) }
}

fn path_tags(path: &'static str, mut buffers: Vec<(&'static str, Fill)>) -> Kernel {
    // Four tags a word: lines, curves, ends of subpaths and paths, transforms and styles.
    const TAGS: &[u32] = &[0x0909_2040, 0x0b0b_0a09, 0x100d_0b09, 0x0901_0203, 0x2010_0f0a];
    buffers.insert(0, ("scene", Choices(TAGS, 8 + 1024)));
    exactly(kernel(path, "config: pathtag_base=8".into(), 4, buffers))
}

/// A colour, a linear gradient, the start and the end of a clip, and nothing.
const DRAW_TAGS: &[u32] = &[0x44, 0x114, 0x49, 0x21, 0];

fn draw_reduce() -> Kernel {
    let buffers = vec![("scene", Choices(DRAW_TAGS, 1000)), ("reduced", Zeros(4 * 4))];
    exactly(kernel("vello/draw_reduce.wgsl", "config: n_drawobj=990 drawtag_base=10".into(), 4, buffers))
}

fn backdrop() -> Kernel {
    let buffers = vec![("tiles", Choices(&[0, 0, 1, u32::MAX], 2 * 50 * 9))];
    exactly(kernel("vello/backdrop.wgsl", "config: width_in_tiles=50".into(), 9, buffers))
}

/// One workgroup, since several would take their tiles in any order.
fn tile_alloc() -> Kernel {
    let parameters = "config: width_in_tiles=12 height_in_tiles=9 n_drawobj=200 tiles_size=30000";
    let buffers = vec![
        ("scene", Choices(DRAW_TAGS, 200)),
        ("draw_bboxes", Floats(F32, -20.0, 220.0, 4 * 200)),
        ("bump", Zeros(8)),
        ("tiles", Integers(9, 2 * 30000)),
        ("paths", Zeros(8 * 256)),
    ];
    exactly(kernel("vello/tile_alloc.wgsl", parameters.into(), 1, buffers))
}

fn game_of_life() -> Kernel {
    let buffers = vec![("current", Integers(1, 64 * 32)), ("next", Zeros(64 * 32))];
    let kernel =
        kernel("webgpu-samples/sample/gameOfLife/compute.wgsl", "size: [0]=64 [1]=32".into(), 0, buffers);
    Kernel { launches: "main:8,4".into(), ..exactly(kernel) }
}
