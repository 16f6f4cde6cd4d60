//! Which module a file declares, told from its extension and its first bytes.

use std::io;
use std::path::Path;

use kiln_filter::{Contents, Location, decode_text, is_ir};
use kiln_ir::{Sources, limits};
use kiln_syntax::scan_module_name;

use super::file::{in_utf8, unreadable};

/// Enough for nearly every header, with a licence before it.
const HEADER_BYTES: usize = 4096;

const SOURCE_EXTENSION: &str = "nzsl";
const BINARY_EXTENSION: &str = "kir";
/// Other programs' files have these too.
const SHARED_EXTENSIONS: [&str; 2] = ["ron", "nzslb"];

/// The better comes later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Saved,
    Source,
}

/// What the start of a file says.
pub enum Header {
    /// The name is empty for a shader that has none.
    Module(String, Form),
    /// It should be a module, and this is why it is none.
    Broken(String),
    /// IR that cannot be imported, such as the output of a build.
    OtherIr,
    Foreign,
}

impl Header {
    /// A file that `is_root` is looked at whatever its extension.
    pub fn of(file: &Location, is_root: bool) -> Header {
        let has = |extension| has_extension(&file.path, extension);
        // A host's memory also holds headers and modules of the other languages.
        let must_be_module =
            has(SOURCE_EXTENSION) || has(BINARY_EXTENSION) || is_root && file.on_disk().is_some();
        if !(must_be_module || is_root || SHARED_EXTENSIONS.into_iter().any(has)) {
            return Header::Foreign;
        }
        let path = file.path.display();
        match Header::read(file, must_be_module) {
            Ok(Some(header)) => header,
            Ok(None) => Header::Broken(format!("`{path}` has no header that can be read")),
            Err(cause) if must_be_module => Header::Broken(unreadable(&file.path, &cause).message.clone()),
            Err(_) => Header::Foreign,
        }
    }

    /// `None` if it is broken.
    fn read(file: &Location, must_be_module: bool) -> io::Result<Option<Header>> {
        let start = file.glance(HEADER_BYTES)?;
        if let Some(header) = Header::in_bytes(&start) {
            return Ok(Some(header));
        }
        if !must_be_module && !is_ir(&in_utf8(&start)) {
            return Ok(Some(Header::Foreign));
        }
        if start.len() < HEADER_BYTES {
            return Ok(None);
        }
        Ok(Header::in_bytes(&file.glance(limits::SOURCE_BYTES)?))
    }

    fn in_bytes(bytes: &[u8]) -> Option<Header> {
        let bytes = in_utf8(bytes);
        if !is_ir(&bytes) {
            let name = scan_module_name(&Sources::normalize(&decode_text(&bytes)))?;
            return Some(Header::Module(name, Form::Source));
        }
        Some(match kiln_filter::peek(&bytes)? {
            Contents::Tree(name) => Header::Module(name, Form::Saved),
            Contents::Wesl | Contents::Module => Header::OtherIr,
        })
    }
}

pub fn is_named_as_source(path: &Path) -> bool {
    has_extension(path, SOURCE_EXTENSION)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Whether `text`, whose header cannot be read, has the words `module NAME`.
pub fn seems_to_declare(text: &str, name: &str) -> bool {
    let text = text.replace('\0', "");
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(2).any(|pair| pair == ["module", name])
}
