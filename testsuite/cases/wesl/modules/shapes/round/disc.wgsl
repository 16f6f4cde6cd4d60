const three = 3;
const_assert three < super::super::first;

fn scale(x: u32) -> u32 { return x * 10; }
