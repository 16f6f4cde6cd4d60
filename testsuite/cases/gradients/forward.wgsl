// Forward mode gives the results and their tangents, here for a buffer of structs and a uniform.
// args: --mode forward --wrt particles,medium --bind medium={"drag":0.5,"steps":3} --bind ends=zeros:1
// args: --bind particles=[{"position":[0,1],"velocity":[1,2]}] --bind ends_grad=zeros:1
// args: --bind particles_grad=[{"position":[0,100],"velocity":[4,0]}] --bind medium_grad={"drag":1,"steps":0}
// launch: coast_forward:1
// show: ends [[1.75, 4.5]]
// show: ends_grad [[9.0, 104.0]]

struct Particle { position: vec2f, velocity: vec2f }
struct Medium { drag: f32, steps: u32 }

@group(0) @binding(0) var<storage> particles: array<Particle>;
@group(0) @binding(1) var<uniform> medium: Medium;
@group(0) @binding(2) var<storage, read_write> ends: array<vec2f>;

fn advance(particle: ptr<function, Particle>) {
    particle.position += particle.velocity;
    particle.velocity *= medium.drag;
}

@compute @workgroup_size(1)
fn coast(@builtin(global_invocation_id) id: vec3u) {
    var particle = particles[id.x];
    var done = 0u;
    loop {
        advance(&particle);
        continuing {
            done++;
            break if done == medium.steps;
        }
    }
    ends[id.x] = particle.position;
}
