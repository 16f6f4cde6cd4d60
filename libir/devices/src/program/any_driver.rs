//! A driver of any kind, for the code that is the same for all.

use std::any::Any;
use std::rc::Rc;

use kiln_passes::Generated;

use crate::driver::{Driver, Properties};
use crate::error::{self, Result};
use crate::interface::Interface;
use crate::job::Job;
use crate::machine::Machine;
use crate::machine::gpu::{self, Described, Gpu};
use crate::runner::Outcome;

/// [`Driver`], with its programs and buffers as `Any`. A buffer is in an `Rc`, which jobs share.
pub trait AnyDriver: Any {
    fn properties(&self) -> &Properties;
    fn enter(&self) -> Result<Box<dyn Any>>;
    fn binds_buffer_arrays(&self) -> bool;
    fn configure(&self, options: &mut kiln::Options, job: &Job) -> kiln::Target;
    fn load(
        &self,
        code: Generated,
        interface: &Interface,
        job: &Job,
        options: &kiln::Options,
    ) -> Result<(Box<dyn Any>, Described)>;

    /// Gives `run` a machine for one job.
    fn with_machine(
        &self,
        program: (&mut dyn Any, &Described),
        interface: &Interface,
        job: &Job,
        run: &mut dyn FnMut(&mut dyn Machine) -> Result<Outcome>,
    ) -> Result<Outcome>;

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Box<dyn Any>>;
    fn read_buffer(&self, buffer: &dyn Any, bytes: &mut [u8]) -> Result<()>;
    fn write_buffer(&self, buffer: &dyn Any, bytes: &[u8]) -> Result<()>;
}

impl<D: Driver> AnyDriver for D {
    fn properties(&self) -> &Properties {
        Driver::properties(self)
    }

    fn enter(&self) -> Result<Box<dyn Any>> {
        Driver::enter(self)
    }

    fn binds_buffer_arrays(&self) -> bool {
        D::BINDS_BUFFER_ARRAYS
    }

    fn configure(&self, options: &mut kiln::Options, job: &Job) -> kiln::Target {
        Driver::configure(self, options, job)
    }

    fn load(
        &self,
        code: Generated,
        interface: &Interface,
        job: &Job,
        options: &kiln::Options,
    ) -> Result<(Box<dyn Any>, Described)> {
        let (program, described) = gpu::load(self, code, interface, job, options)?;
        Ok((Box::new(program), described))
    }

    fn with_machine(
        &self,
        (program, described): (&mut dyn Any, &Described),
        interface: &Interface,
        job: &Job,
        run: &mut dyn FnMut(&mut dyn Machine) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let program = program.downcast_mut().expect("a program of this driver");
        let mut machine = Gpu::new(self, program, described, interface, job);
        let outcome = run(&mut machine);
        if outcome.as_ref().is_err_and(error::is_timeout) {
            std::mem::forget(machine);
        } else {
            drop(machine);
            self.end_job();
        }
        outcome
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Box<dyn Any>> {
        Ok(Box::new(Rc::new(Driver::create_buffer(self, size, bytes)?)))
    }

    fn read_buffer(&self, buffer: &dyn Any, bytes: &mut [u8]) -> Result<()> {
        self.wait_for_queued()?;
        Driver::read_buffer(self, own::<D>(buffer), 0, bytes)
    }

    fn write_buffer(&self, buffer: &dyn Any, bytes: &[u8]) -> Result<()> {
        self.wait_for_queued()?;
        Driver::write_buffer(self, own::<D>(buffer), 0, bytes)
    }
}

fn own<D: Driver>(buffer: &dyn Any) -> &D::Buffer {
    buffer.downcast_ref::<Rc<D::Buffer>>().expect("a buffer of this driver")
}
