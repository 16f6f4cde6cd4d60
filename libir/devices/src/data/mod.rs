//! What the user gives and gets, and how it becomes the bytes of a buffer or the texels of an image.
//!
//! Errors here are clauses without a subject; the caller adds the resource's name.

pub mod json;
pub mod layout;
mod npy;
mod number;
mod picture;
pub mod pixels;
mod random;
mod record;
pub mod record_type;
pub mod texture;
mod unique_keys;

use std::path::Path;

use kiln_interp::Image;
use kiln_ir::Texture;
use kiln_ir::reflect::DataType;

pub use npy::NdArray;
pub use number::Number;
pub(crate) use random::Random;

/// A value whose type is not known yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Json(serde_json::Value),
    /// A count of elements, or a texture's extents.
    Zeros(Vec<u64>),
    Random(Random),
    /// Exactly what the device sees.
    Bytes(Vec<u8>),
    Array(NdArray),
    /// Rows of RGBA pixels.
    Picture(NdArray),
    /// The very memory of the buffer of this name.
    Same(String),
    /// The memory of a whole buffer, whose size the caller has checked.
    Memory(Vec<u8>, Vec<Link>),
    /// Likewise, but on the device already.
    Lent(crate::Buffer),
}

/// A place in [`Data::Memory`] that gets an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub offset: usize,
    /// The buffer that the address leads to, and how many bytes into it.
    pub target: (String, u64),
}

impl Data {
    /// Reads a `VALUE` of the command line: JSON, `zeros:COUNT`, `random:COUNT`, `same:NAME`, `&NAME`, or the name of a file.
    pub fn parse(text: &str) -> Result<Data, String> {
        if let Some(extents) = text.strip_prefix("zeros:") {
            let extents: Result<_, _> = extents.split('x').map(str::parse).collect();
            return extents
                .map(Data::Zeros)
                .map_err(|_| format!("`{text}` is neither `zeros:COUNT` nor `zeros:WIDTHxHEIGHT`"));
        }
        if let Some(rest) = text.strip_prefix("random:") {
            return rest.parse().map(Data::Random);
        }
        if let Some(name) = text.strip_prefix("same:") {
            return Ok(Data::Same(name.into()));
        }
        if text.starts_with(json::ADDRESS_OF) {
            return Ok(Data::Json(text.into()));
        }
        let Some(format) = FileFormat::of(Path::new(text)) else {
            return json::parse(text.as_bytes()).map(Data::Json).map_err(|error| not_data(text, &error));
        };
        let bytes = kiln_filter::read_file(text.as_ref(), usize::MAX)
            .map_err(|error| format!("cannot read {text}: {error}"))?;
        match format {
            FileFormat::Bin => Ok(Data::Bytes(bytes)),
            FileFormat::Json => json::parse(kiln_filter::decode_text(&bytes).as_bytes())
                .map(Data::Json)
                .map_err(|error| error.to_string()),
            FileFormat::Npy => NdArray::read(&bytes).map(Data::Array),
            FileFormat::Png => picture::read(&bytes).map(Data::Picture),
        }
        .map_err(|error| format!("cannot read {text}: {error}"))
    }

    /// [`Data::parse`], for the value of `name`.
    pub fn parse_for(name: &str, text: &str) -> Result<Data, String> {
        let mut data = Data::parse(text)?;
        if let Data::Random(random) = &mut data {
            random.seed_with(name);
        }
        Ok(data)
    }

    pub(crate) fn has_addresses(&self) -> bool {
        match self {
            Data::Json(value) => json::has_addresses(value),
            Data::Memory(_, links) => !links.is_empty(),
            _ => false,
        }
    }

    /// A copy in which each `&NAME` is the address that `locate` gives for the name.
    pub(crate) fn with_addresses(
        &self,
        locate: &mut dyn FnMut(&str) -> crate::error::Result<u64>,
    ) -> crate::error::Result<Data> {
        let mut copy = self.clone();
        match &mut copy {
            Data::Json(value) => json::locate_addresses(value, locate)?,
            Data::Memory(bytes, links) => {
                for Link { offset, target: (name, within) } in links.drain(..) {
                    bytes[offset..][..size_of::<u64>()]
                        .copy_from_slice(&(locate(&name)? + within).to_le_bytes());
                }
            }
            _ => {}
        }
        Ok(copy)
    }

    /// The width and the height of a picture.
    pub fn picture_size(&self) -> Option<[u64; 2]> {
        if let Data::Picture(picture) = self { Some([picture.shape[1], picture.shape[0]]) } else { None }
    }

    /// The bytes of a `ty` that holds this data, if they are no more than `limit`.
    pub(crate) fn to_bytes(&self, ty: &DataType, limit: u64) -> Result<Vec<u8>, String> {
        let zeros = |count: u64| match layout::size_with(ty, count) {
            size if size <= limit && count <= u32::MAX.into() => Ok(vec![0; size as usize]),
            size if size <= limit => Err(format!("{count} elements are more than an index can reach")),
            size => Err(past_limit(size, limit)),
        };
        let counted = |word: &str, extents: &[u64]| match *extents {
            [count] if layout::is_count_of(count, ty) => zeros(count),
            [count] => Err(format!("{} cannot hold `{word}:{count}`; use `{word}:1`", layout::display(ty))),
            _ => Err(format!("a buffer takes `{word}:COUNT`")),
        };
        match self {
            Data::Json(value) => {
                let mut bytes = zeros(json::runtime_length(value, ty))?;
                json::encode(value, ty, &mut bytes)?;
                Ok(bytes)
            }
            Data::Zeros(extents) => counted("zeros", extents),
            Data::Random(random) => {
                let mut bytes = counted("random", &random.extents)?;
                random.fill(ty, &mut bytes)?;
                Ok(bytes)
            }
            Data::Bytes(given) => {
                let mut bytes = zeros(layout::length_of_bytes(ty, given.len() as u64)?)?;
                let shared = bytes.len().min(given.len());
                bytes[..shared].copy_from_slice(&given[..shared]);
                Ok(bytes)
            }
            Data::Array(array) => {
                let mut bytes = zeros(array.runtime_length(ty)?)?;
                array.scatter(ty, &mut bytes)?;
                Ok(bytes)
            }
            Data::Picture(picture) => Data::Bytes(pixels::from_picture(picture, ty)?).to_bytes(ty, limit),
            Data::Same(_) => Err("`same:` is for a whole buffer, in `--bind`".into()),
            Data::Memory(bytes, _) if bytes.len() as u64 > limit => {
                Err(past_limit(bytes.len() as u64, limit))
            }
            Data::Memory(bytes, _) => Ok(bytes.clone()),
            Data::Lent(_) => Err("a buffer on a device can only be a whole resource".into()),
        }
    }
}

impl From<&[u32]> for Data {
    fn from(words: &[u32]) -> Data {
        Data::Bytes(bytemuck::cast_slice(words).to_vec())
    }
}

pub(crate) fn past_limit(size: u64, limit: u64) -> String {
    format!("it needs {size} bytes, and the device's limit is {limit}")
}

/// Why `text`, which is not JSON, is no value.
fn not_data(text: &str, error: &serde_json::Error) -> String {
    let path = Path::new(text);
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let advice = match extension.to_ascii_lowercase().as_str() {
        "npz" => "an .npz is a zip archive of .npy files, so unzip it and bind one of those",
        "csv" | "tsv" => "convert the table with NumPy: `save('NAME.npy', loadtxt(FILE, delimiter=','))`",
        _ if path.exists() => "a file's extension tells its format",
        _ => {
            return format!(
                "the value is not JSON ({error}), `zeros:COUNT`, `random:COUNT`, or a {} file",
                FileFormat::LIST
            );
        }
    };
    format!("{text} is not a {} file; {advice}", FileFormat::LIST)
}

/// What a run has left in a buffer, a pipe or a texture.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Buffer(DataType, Vec<u8>),
    Image(Texture, Image),
}

impl Value {
    /// A buffer's bytes, or the texels of a texture's first level.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Value::Buffer(_, bytes) => bytes,
            Value::Image(_, image) => &image.levels[0],
        }
    }

    pub fn words(&self) -> Vec<u32> {
        self.bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// One line, with its end.
    pub fn to_json(&self) -> String {
        let mut line = match self {
            Value::Buffer(ty, bytes) => json::decode(ty, bytes),
            Value::Image(texture, image) => {
                let (ty, bytes) = texture::as_read(*texture, image);
                json::decode(&ty, &bytes)
            }
        };
        line.push('\n');
        line
    }

    /// A buffer becomes a picture of the first of `sizes` that fits.
    pub fn to_file(&self, format: FileFormat, sizes: &[[u64; 2]]) -> Result<Vec<u8>, String> {
        match (format, self) {
            (FileFormat::Bin, _) => Ok(self.bytes().to_vec()),
            (FileFormat::Json, _) => Ok(self.to_json().into_bytes()),
            (FileFormat::Npy, Value::Buffer(ty, bytes)) => NdArray::gather(ty, bytes).write(),
            (FileFormat::Npy, Value::Image(texture, image)) => texture::to_array(*texture, image).write(),
            (FileFormat::Png, Value::Image(_, image)) => picture::write(image),
            (FileFormat::Png, Value::Buffer(ty, bytes)) => pixels::to_picture(ty, bytes, sizes),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Bin,
    Json,
    Npy,
    Png,
}

impl FileFormat {
    pub const LIST: &str = ".npy, .bin, .json or .png";

    pub fn of(path: &Path) -> Option<FileFormat> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "bin" => Some(FileFormat::Bin),
            "json" => Some(FileFormat::Json),
            "npy" => Some(FileFormat::Npy),
            "png" => Some(FileFormat::Png),
            _ => None,
        }
    }
}
