//! The data for each shader, from a fixed seed.

use std::f32::consts::FRAC_1_SQRT_2;

use fastrand::Rng;
use kiln_devices::{Data, Job, TextureSettings};
use serde_json::{Value, json};

pub struct Scene {
    /// In the NZSL corpus.
    pub path: &'static str,
    pub summary: String,
    pub job: Job,
    /// The same data, with a launch of no workgroups.
    pub idle: Job,
    pub tolerance: f64,
}

impl Scene {
    fn new(path: &'static str, summary: String, data: Job, launches: &[[u32; 3]], tolerance: f64) -> Scene {
        let job = launches.iter().fold(data.clone(), |job, &workgroups| job.launch("main", workgroups));
        Scene { path, summary, job, idle: data.launch("main", [0; 3]), tolerance }
    }
}

fn within<const N: usize>(random: &mut Rng, reach: f32) -> [f32; N] {
    std::array::from_fn(|_| (random.f32() * 2.0 - 1.0) * reach)
}

fn translation([x, y, z]: [f32; 3]) -> Value {
    json!([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [x, y, z, 1]])
}

/// Objects all around a camera that looks down -z with a right angle of view.
pub fn frustum_culling() -> Scene {
    const OBJECTS: u32 = 10_007;
    let random = &mut Rng::with_seed(1);
    let instance = |_| {
        let position = within::<3>(random, 300.0);
        json!({"worldMatrix": translation(position), "invWorldMatrix": translation(position.map(|axis| -axis))})
    };
    let instances: Value = (0..OBJECTS).map(instance).collect();
    let draw = |_| {
        let [x, y, z] = within(random, 2.0);
        let command = json!({
            "indexCount": 3 * random.u32(12..4000),
            "instanceCount": 1,
            "firstIndex": random.u32(..1 << 20),
            "vertexOffset": random.i32(-1000..1000),
            "firstInstance": random.u32(..OBJECTS),
        });
        json!({"drawCommand": command, "boundingSphere": [x, y, z, 0.5 + 20.0 * random.f32()]})
    };
    let draws: Value = (0..OBJECTS).map(draw).collect();
    let (side, near, far) = (FRAC_1_SQRT_2, 0.1, 250.0);
    let planes = [
        [side, 0.0, -side, 0.0],
        [-side, 0.0, -side, 0.0],
        [0.0, side, -side, 0.0],
        [0.0, -side, -side, 0.0],
        [0.0, 0.0, -1.0, -near],
        [0.0, 0.0, 1.0, far],
    ];
    let data = Job::default()
        .bind("indirectBuffer", Data::Json(draws))
        .bind("instanceBuffer", Data::Json(instances))
        .bind("viewerData", Data::Zeros(vec![1]))
        .bind("viewerData.frustumPlanes", Data::Json(json!(planes)))
        .bind("viewerData.nearPlane", Data::Json(json!(near)))
        .bind("viewerData.farPlane", Data::Json(json!(far)))
        .result("indirectBuffer");
    let path = "engine/Shaders/Compute/FrustumCulling.nzsl";
    Scene::new(path, format!("{OBJECTS} objects"), data, &[[OBJECTS.div_ceil(256), 1, 1]], 0.0)
}

/// Particles that are scattered from their places in a window, with the cursor among them.
pub fn particles() -> Scene {
    const PARTICLES: u32 = 10_007;
    const FRAMES: usize = 8;
    let random = &mut Rng::with_seed(2);
    let particle = |_| {
        let (target, away) = (within::<2>(random, 400.0), within::<2>(random, 100.0));
        json!({
            "color": within::<3>(random, 1.0).map(f32::abs),
            "position": [640.0 + target[0] + away[0], 520.0 + target[1] + away[1]],
            "targetPosition": [640.0 + target[0], 520.0 + target[1]],
            "velocity": within::<2>(random, 50.0),
        })
    };
    let particles: Value = (0..PARTICLES).map(particle).collect();
    let data = Job::default()
        .bind("data", Data::Json(json!({"particle_count": PARTICLES, "particles": particles})))
        .bind(
            "sceneData",
            Data::Json(json!({"deltaTime": 1.0 / 60.0, "mousePos": [700, 400], "effectRadius": 100})),
        )
        .result("data");
    let (path, summary) =
        ("engine/assets/compute/compute_particles.nzsl", format!("{PARTICLES} particles, {FRAMES} frames"));
    Scene::new(path, summary, data, &[[PARTICLES.div_ceil(64), 1, 1]; FRAMES], 1e-3)
}

/// Gradients with noise, in a size that is no multiple of the workgroup's.
pub fn sepia() -> Scene {
    const WIDTH: u32 = 500;
    const HEIGHT: u32 = 281;
    let random = &mut Rng::with_seed(3);
    let pixel = |index| {
        let (x, y) = (index % WIDTH * 224 / WIDTH, index / WIDTH * 224 / HEIGHT);
        let [red, green, blue] = [x, y, (x + y) / 2].map(|level| level as u8 + random.u8(..32));
        [red, green, blue, u8::MAX]
    };
    let size = vec![WIDTH.into(), HEIGHT.into()];
    let mut data = Job::default()
        .bind("input_tex", Data::Bytes((0..WIDTH * HEIGHT).flat_map(pixel).collect()))
        .bind("output_tex", Data::Zeros(size.clone()))
        .result("output_tex");
    data.textures.push(("input_tex".into(), TextureSettings { size: Some(size), ..Default::default() }));
    // The shader lets the workgroups at the edges read and write past them.
    data.safe_bounds = true;
    let (path, workgroups) =
        ("engine/assets/compute/compute_sepia.nzsl", [WIDTH.div_ceil(32), HEIGHT.div_ceil(32), 1]);
    // A value at the edge of two steps may round to either.
    Scene::new(path, format!("{WIDTH}x{HEIGHT} pixels"), data, &[workgroups], 1.001 / 255.0)
}
