//! Passes that keep the meaning of a module and make it cheaper.
