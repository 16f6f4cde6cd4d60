//! Lets threads take turns with a driver.
//!
//! A driver and the objects that it has made share state without any lock of their own. So all of them are reached,
//! and dropped, only under the one lock of their device.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Device, DeviceKind};
use crate::driver::cuda::{Context, Cuda};
use crate::driver::{self, Properties};
use crate::error::{self, Result};
use crate::program::AnyDriver;

pub(super) struct Shared {
    pub kind: DeviceKind,
    pub ordinal: u32,
    pub properties: Properties,
    driver: Mutex<Option<Box<dyn AnyDriver>>>,
    driver_address: usize,
    pub cuda_context: Option<Context>,
    /// A launch has run out of time, and may still be using any of the driver's objects.
    is_hung: AtomicBool,
}

// SAFETY: the driver is only reached under its lock, and no API here minds which thread calls it once that has entered.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Shared {
    pub fn new(
        kind: DeviceKind,
        ordinal: u32,
        properties: Properties,
        driver: Option<Box<dyn AnyDriver>>,
    ) -> Shared {
        let driver_address = driver.as_deref().map_or(0, |driver| std::ptr::from_ref(driver).addr());
        let cuda_context =
            driver.as_deref().and_then(|driver| (driver as &dyn Any).downcast_ref()).map(Cuda::context);
        Shared {
            kind,
            ordinal,
            properties,
            driver_address,
            cuda_context,
            driver: Mutex::new(driver),
            is_hung: AtomicBool::new(false),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Some(driver) = self.driver.get_mut().unwrap_or_else(PoisonError::into_inner).take() else {
            return;
        };
        match (!*self.is_hung.get_mut()).then(|| driver.enter()) {
            Some(Ok(_entered)) => drop(driver),
            // Closing the device would wait for the launch. The end of the process stops it.
            _ => std::mem::forget(driver),
        }
    }
}

impl Device {
    /// Whether a launch has run out of time. The device then takes no more work.
    pub fn is_hung(&self) -> bool {
        self.0.is_hung.load(Ordering::Relaxed)
    }

    /// Gives this thread the driver. `work` must let no object of the driver escape but in a [`Held`], and drop no `Held`.
    pub(crate) fn with_driver<T>(&self, work: impl FnOnce(&dyn AnyDriver) -> Result<T>) -> Result<T> {
        let driver = self.0.driver.lock().unwrap_or_else(PoisonError::into_inner);
        let driver =
            driver.as_deref().ok_or_else(|| error::unsupported("the cpu device has no memory of its own"))?;
        if self.is_hung() {
            return Err(error::timed_out("the device is still busy with a launch that ran out of time"));
        }
        let _entered = driver.enter()?;
        let outcome = work(driver);
        if outcome.as_ref().is_err_and(error::is_timeout) {
            self.0.is_hung.store(true, Ordering::Relaxed);
            driver::skip_exit_handlers();
        }
        outcome
    }
}

/// An object of a driver, which any thread may own.
pub struct Held {
    pub device: Device,
    /// `None` only while it is dropped.
    object: UnsafeCell<Option<Box<dyn Any>>>,
}

// SAFETY: the object is only reached under the lock of its device.
unsafe impl Send for Held {}
// SAFETY: as for `Send`.
unsafe impl Sync for Held {}

impl Held {
    pub fn new<T>(
        device: &Device,
        make: impl FnOnce(&dyn AnyDriver) -> Result<(Box<dyn Any>, T)>,
    ) -> Result<(Held, T)> {
        let (object, more) = device.with_driver(make)?;
        Ok((Held { device: device.clone(), object: Some(object).into() }, more))
    }

    /// As [`Device::with_driver`].
    pub fn with<T>(&self, work: impl FnOnce(&dyn AnyDriver, &mut dyn Any) -> Result<T>) -> Result<T> {
        self.device.with_driver(|driver| {
            // SAFETY: this thread has the lock, and `peek` is never called on the object that is being worked on.
            let object = unsafe { &mut *self.object.get() };
            work(driver, object.as_deref_mut().expect("it is alive"))
        })
    }

    /// The object, for a thread that is at work with `driver`. `None` if it is another driver's.
    pub fn peek<'a, D>(&'a self, driver: &'a D) -> Option<&'a dyn Any> {
        // Only the lock gives out a driver, so whoever has this one's address has the lock.
        let is_own = std::ptr::from_ref(driver).addr() == self.device.0.driver_address;
        // SAFETY: as just said.
        is_own.then(|| unsafe { &*self.object.get() })?.as_deref()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let object = self.object.get_mut();
        _ = self.device.with_driver(|_| {
            *object = None;
            Ok(())
        });
        // It is still there if the device is hung or lost.
        std::mem::forget(object.take());
    }
}
