import super::lens;

struct Beam { width: u32 }

fn scale(x: u32) -> u32 { return x * 2; }
fn widen(beam: Beam) -> Beam { return Beam(lens::spread(beam.width)); }
fn unused() { let wrong: u32 = 1.5; }
