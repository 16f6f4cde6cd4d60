// This module and `beam` import each other.
fn spread(x: u32) -> u32 { return package::beam::scale(x) + x; }
