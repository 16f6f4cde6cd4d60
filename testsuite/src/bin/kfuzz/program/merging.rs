//! How a program's invocations are to be merged.

use super::site::Site;

const WARP: u32 = 32;
/// A larger box shows little more, and takes long to compile.
const MOST_COPIES: u32 = 12;

pub struct Merging {
    forced_box: [u32; 3],
    /// What a back end is asked for where a program is compiled only once.
    request: Request,
}

#[derive(Clone, Copy)]
enum Request {
    Nothing,
    ChosenBox,
    ForcedBox,
}

impl Merging {
    pub const CHOSEN: &str = "--merge-invocations";

    pub(super) fn new(site: &mut Site, workgroup_size: u32, launch: [u32; 3]) -> Merging {
        let mut forced_box = [1; 3];
        while !(2..=MOST_COPIES).contains(&forced_box.iter().product()) {
            // A box may also reach along an axis on which the launch has one invocation.
            forced_box = launch.map(|extent| match extent > 1 || site.chance(10) {
                true => site.weighted(&[(8, 1), (8, 2), (4, 3), (4, 4), (1, 5), (1, 8)]),
                false => 1,
            });
        }
        // With this box a warp can run a whole workgroup.
        if workgroup_size > WARP && workgroup_size.is_multiple_of(WARP) && site.chance(30) {
            forced_box = [workgroup_size / WARP, 1, 1];
        }
        let request =
            site.weighted(&[(1, Request::Nothing), (1, Request::ChosenBox), (2, Request::ForcedBox)]);
        Merging { forced_box, request }
    }

    /// For a program with one invocation at work, whose copies would only take long to compile.
    pub(super) const UNASKED: Merging = Merging { forced_box: [2, 1, 1], request: Request::Nothing };

    pub fn forced(&self) -> String {
        let [x, y, z] = self.forced_box;
        format!("--merge {x},{y},{z}")
    }

    /// The flags for a device or a judge.
    pub fn requested(&self) -> String {
        match self.request {
            Request::Nothing => String::new(),
            Request::ChosenBox => Merging::CHOSEN.into(),
            Request::ForcedBox => self.forced(),
        }
    }
}
