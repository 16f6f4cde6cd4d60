//! Runs a module on the interpreter or a device.
