override Gain = 2u;
fn amplify(x: u32) -> u32 { return x * Gain; }
