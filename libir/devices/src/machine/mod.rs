//! What holds the data and runs the launches. Resources, entry points and pipes go by their indices in the
//! [`Interface`](crate::interface::Interface).

pub mod cpu;
mod cpu_draw;
pub mod gpu;
mod pipes;
mod store;

use std::time::Duration;

use kiln_interp::Resource;
use kiln_ir::reflect::{self, Printed};
use kiln_ir::{Report, Space};

use crate::driver::{Pass, Usage};
use crate::error::Result;
use crate::{Buffer, KernelCounts};

#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub entry: usize,
    /// None is zero.
    pub workgroups: [u32; 3],
}

pub trait Machine {
    fn put(&mut self, resource: usize, contents: Resource);

    /// Makes `buffer`, which is of this machine's device, the memory of `resource`.
    fn lend(&mut self, resource: usize, buffer: &Buffer) -> Result<()>;

    /// A copy of what was put there, as the launches have left it.
    fn get(&mut self, resource: usize) -> Result<Resource>;

    /// The range lies in a buffer that was put there.
    fn read(&mut self, resource: usize, offset: u64, bytes: &mut [u8]) -> Result<()>;

    fn write(&mut self, resource: usize, offset: u64, bytes: &[u8]) -> Result<()>;

    /// Not for textures: an image on a device is made for one use.
    fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        let [a, b] = [self.get(first)?, self.get(second)?];
        self.put(first, b);
        self.put(second, a);
        Ok(())
    }

    /// From now on `resource` is the memory of `other`, which was put there, and by which alone it goes.
    fn alias(&mut self, resource: usize, other: usize) -> Result<()>;

    /// Where kernels find a storage buffer that was put there. From now on it is only read and written.
    fn address(&mut self, resource: usize) -> Result<u64>;

    /// Empties a pipe and gives it a capacity.
    fn reset_pipe(&mut self, pipe: usize, capacity: u32);

    /// The host's end takes any number of elements, and hands them on as there is room.
    fn feed(&mut self, pipe: usize, elements: &[u8]);

    /// All that has arrived at the host's end since the last call.
    fn drain(&mut self, pipe: usize) -> Result<Vec<u8>>;

    /// With the elements that wait at the host's end.
    fn pipe_length(&mut self, pipe: usize) -> Result<u64>;

    /// Whether `launch` takes several dispatches, and runs them side by side.
    fn is_concurrent(&self) -> bool;

    /// Adds to `printed` even if it fails. `together` says that the host, too, works the pipes meanwhile.
    fn launch(&mut self, batch: &[Dispatch], together: bool, printed: &mut Vec<Printed>) -> Result<Duration>;

    /// Of a dispatch that has just been launched.
    fn usage(&mut self, _: &Dispatch) -> Result<Usage> {
        Ok(Usage::default())
    }

    /// The counts of all the launches so far, if they have been profiled.
    fn profile(&self) -> Vec<KernelCounts> {
        Vec::new()
    }

    /// How much one launch may print, as advice for when it has printed more.
    fn print_room(&self) -> String;

    /// Gives later launches more room to print, if there can be any.
    fn grow_print_room(&mut self) -> bool {
        false
    }

    fn draw(&mut self, entries: [usize; 2], pass: &mut Pass, printed: &mut Vec<Printed>) -> Result<Duration>;

    /// What it has to say of the first draw.
    fn take_warnings(&mut self) -> Report {
        Report::default()
    }
}

/// Whether `resource` should stand for both, where two stages each declare what is at one binding.
fn is_wider(resource: &reflect::Resource, other: &reflect::Resource) -> bool {
    resource.ty.size() > other.ty.size()
        || resource.space.is_writable() && other.space != Space::Handle && !other.space.is_writable()
}
