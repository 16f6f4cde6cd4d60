//! The compiler as WebAssembly. `package/engine.js` is the other side of [`abi`].

pub mod abi;
mod modules;
mod request;
