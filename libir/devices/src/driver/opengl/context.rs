//! An OpenGL 4.5 context without a window, through EGL. It takes every version of GLSL that Kiln writes.

use std::ffi::{CStr, c_char, c_void};
use std::rc::Rc;

use glow::HasContext;
use khronos_egl as egl;

use crate::error::{self, Result};

/// `EGL_PLATFORM_DEVICE_EXT`.
const PLATFORM_DEVICE: egl::Enum = 0x313F;
const MOST_DEVICES: usize = 32;

type Egl = egl::DynamicInstance<egl::EGL1_5>;
type QueryDevices = unsafe extern "system" fn(egl::Int, *mut *mut c_void, *mut egl::Int) -> egl::Boolean;
type QueryDeviceString = unsafe extern "system" fn(*mut c_void, egl::Int) -> *const c_char;

pub struct Context {
    gl: glow::Context,
    pub conventions: Conventions,
    display: egl::Display,
    handle: egl::Context,
    /// Never unloaded, since a driver's threads outlive its contexts.
    egl: &'static Egl,
}

/// The functions that `glow` lacks.
pub struct Conventions {
    pub clip_control: unsafe extern "system" fn(origin: u32, depth: u32),
    pub provoking_vertex: unsafe extern "system" fn(mode: u32),
    pub point_parameter: unsafe extern "system" fn(name: u32, value: i32),
}

impl Context {
    /// On the first device that has one; a card comes before software.
    pub fn open() -> Result<Rc<Context>> {
        // SAFETY: the system's EGL is trusted to be one.
        let egl = unsafe { Egl::load_required_from_filename("libEGL.so.1") };
        let egl: &Egl =
            Box::leak(Box::new(egl.map_err(|_| error::unavailable("cannot load libEGL.so.1, of EGL 1.5"))?));
        let _host = HostContext::save(egl);
        let contexts = devices(egl).into_iter().map(|device| Context::on(egl, device));
        let context = contexts
            .flatten()
            .next()
            .ok_or_else(|| error::unavailable("EGL has no device with OpenGL 4.5"))?;
        Ok(Rc::new(context))
    }

    fn on(egl: &'static Egl, device: *mut c_void) -> Option<Context> {
        // SAFETY: `device` is one that EGL has listed.
        let display =
            unsafe { egl.get_platform_display(PLATFORM_DEVICE, device, &[egl::ATTRIB_NONE]) }.ok()?;
        egl.initialize(display).ok()?;
        egl.bind_api(egl::OPENGL_API).ok()?;
        let wanted = [egl::SURFACE_TYPE, egl::PBUFFER_BIT, egl::RENDERABLE_TYPE, egl::OPENGL_BIT, egl::NONE];
        let config = egl.choose_first_config(display, &wanted).ok()??;
        let version = [egl::CONTEXT_MAJOR_VERSION, 4, egl::CONTEXT_MINOR_VERSION, 5, egl::NONE];
        let handle = egl.create_context(display, config, None, &version).ok()?;
        egl.make_current(display, None, None, Some(handle)).ok()?;
        // SAFETY: the context is current, and OpenGL 4.5 has these functions with these signatures.
        unsafe {
            let conventions = Conventions {
                clip_control: function(egl, "glClipControl")?,
                provoking_vertex: function(egl, "glProvokingVertex")?,
                point_parameter: function(egl, "glPointParameteri")?,
            };
            let gl =
                glow::Context::from_loader_function(|name| function(egl, name).unwrap_or(std::ptr::null()));
            // Texels are tightly packed, and cubes are filtered across their edges, as on every other device.
            gl.pixel_store_i32(glow::PACK_ALIGNMENT, 1);
            gl.pixel_store_i32(glow::UNPACK_ALIGNMENT, 1);
            gl.enable(glow::TEXTURE_CUBE_MAP_SEAMLESS);
            Some(Context { gl, conventions, display, handle, egl })
        }
    }

    /// Makes this the thread's context, until the result is dropped.
    pub fn enter(&self) -> Result<HostContext> {
        let host = HostContext::save(self.egl);
        self.egl
            .bind_api(egl::OPENGL_API)
            .and_then(|()| self.egl.make_current(self.display, None, None, Some(self.handle)))
            .map_err(|cause| error::device(format!("this thread cannot take OpenGL's context: {cause}")))?;
        Ok(host)
    }

    /// For a thread that has entered the context.
    pub fn current(&self) -> &glow::Context {
        &self.gl
    }

    /// Fails if a call since the last check has.
    pub fn check(&self, action: &str) -> Result<()> {
        // SAFETY: the context is current.
        let next = || Some(unsafe { self.current().get_error() }).filter(|&code| code != glow::NO_ERROR);
        let Some(code) = next() else { return Ok(()) };
        // There is a flag for each kind of error, and a lost context reports itself for ever.
        std::iter::from_fn(next).take(8).for_each(drop);
        let cause = match code {
            glow::OUT_OF_MEMORY => "it is out of memory".into(),
            glow::CONTEXT_LOST => "the device was lost".into(),
            _ => format!("error {code:#06x}"),
        };
        Err(error::device(format!("OpenGL cannot {action}: {cause}")))
    }

    pub fn limit(&self, name: u32) -> u32 {
        // SAFETY: each name that is asked for has one value.
        unsafe { self.current().get_parameter_i64(name) }.clamp(0, i32::MAX.into()) as u32
    }

    /// Makes an object that is deleted when it is dropped.
    pub fn own<T: Copy>(
        self: &Rc<Self>,
        create: impl FnOnce(&glow::Context) -> std::result::Result<T, String>,
        delete: unsafe fn(&glow::Context, T),
    ) -> Result<Owned<T>> {
        let handle =
            create(self.current()).map_err(|cause| error::device(format!("OpenGL fails: {cause}")))?;
        Ok(Owned { handle, context: self.clone(), delete })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // The display stays, since every context of the process on this device shares it.
        _ = self.egl.destroy_context(self.display, self.handle);
    }
}

/// What a thread had before it took our context. To drop it gives that back, and frees ours for other threads.
pub struct HostContext {
    egl: &'static Egl,
    api: egl::Enum,
    current: Option<(egl::Display, egl::Context)>,
    surfaces: [Option<egl::Surface>; 2],
}

impl HostContext {
    fn save(egl: &'static Egl) -> HostContext {
        HostContext {
            egl,
            api: egl.query_api(),
            current: egl.get_current_display().zip(egl.get_current_context()),
            surfaces: [egl::DRAW, egl::READ].map(|role| egl.get_current_surface(role)),
        }
    }
}

impl Drop for HostContext {
    fn drop(&mut self) {
        if let Some(display) = self.egl.get_current_display() {
            _ = self.egl.make_current(display, None, None, None);
        }
        _ = self.egl.bind_api(self.api);
        if let Some((display, context)) = self.current {
            _ = self.egl.make_current(display, self.surfaces[0], self.surfaces[1], Some(context));
        }
    }
}

pub struct Owned<T: Copy> {
    pub handle: T,
    context: Rc<Context>,
    delete: unsafe fn(&glow::Context, T),
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is this context's, and nothing else deletes it.
        unsafe { (self.delete)(self.context.current(), self.handle) }
    }
}

/// # Safety
///
/// `F` must be a pointer to a function with the signature of `name`, or a raw pointer.
unsafe fn function<F>(egl: &Egl, name: &str) -> Option<F> {
    // SAFETY: all such pointers have one size.
    egl.get_proc_address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

fn devices(egl: &Egl) -> Vec<*mut c_void> {
    let extensions = egl.query_string(None, egl::EXTENSIONS).map(CStr::to_string_lossy).unwrap_or_default();
    if !extensions.contains("EGL_EXT_platform_device") {
        return Vec::new();
    }
    // SAFETY: that extension brings these two functions. The list has the room that the call is told of, and a
    // device's string is null or ends in a zero.
    unsafe {
        let query = function::<QueryDevices>(egl, "eglQueryDevicesEXT");
        let Some((query, describe)) =
            query.zip(function::<QueryDeviceString>(egl, "eglQueryDeviceStringEXT"))
        else {
            return Vec::new();
        };
        let (mut devices, mut count) = (vec![std::ptr::null_mut(); MOST_DEVICES], 0);
        query(MOST_DEVICES as egl::Int, devices.as_mut_ptr(), &mut count);
        devices.truncate(count as usize);
        devices.sort_by_key(|&device| {
            let text = describe(device, egl::EXTENSIONS);
            !text.is_null() && CStr::from_ptr(text).to_string_lossy().contains("EGL_MESA_device_software")
        });
        devices
    }
}
