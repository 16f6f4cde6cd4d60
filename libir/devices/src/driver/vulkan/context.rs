//! The instance, the device and its one queue, and what the validation layer says.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use kiln_ir::Diagnostic;

use super::features::Support;
use super::{Checked, Vulkan};
use crate::DeviceOptions;
use crate::driver::Call;
use crate::error::{self, Result};

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
const PRINTF_MESSAGE_ID: i32 = 0x4fe1_fef9;
const PRINTF_BUFFER_BYTES: u32 = 4 << 20;

pub struct Context {
    pub device: ash::Device,
    pub support: Support,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    timestamps: vk::QueryPool,
    /// A submission has outlived its time, so nothing may be destroyed.
    is_hung: Cell<bool>,
    pub instance: Instance,
}

pub struct Instance {
    pub api: ash::Instance,
    messenger: Option<(ash::ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    messages: Box<Mutex<Messages>>,
    pub entry: ash::Entry,
}

#[derive(Default)]
struct Messages {
    errors: Vec<String>,
    printed: Vec<String>,
}

type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

/// A handle, with the function that destroys it.
pub struct Owned<T: Copy> {
    pub handle: T,
    pub context: Rc<Context>,
    destroy: Destroy<T>,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.context.is_hung.get() {
            // SAFETY: the handle is this value's alone, and the queue is idle.
            unsafe { (self.destroy)(&self.context.device, self.handle, None) };
        }
    }
}

impl Context {
    pub fn new(options: &DeviceOptions) -> Result<Context> {
        let instance = Instance::new(options)?;
        let support = Support::of_best_device(&instance, options.robust_buffers)?;
        let device = support.create_device(&instance)?;
        // SAFETY: each call takes a complete description, and objects of this device.
        unsafe {
            let pool = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                .queue_family_index(support.family);
            let pool = device.create_command_pool(&pool, None).checked("make a command pool")?;
            let commands =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let timestamps =
                vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
            Ok(Context {
                queue: device.get_device_queue(support.family, 0),
                pool,
                commands: device.allocate_command_buffers(&commands).checked("make a command buffer")?[0],
                fence: device.create_fence(&Default::default(), None).checked("make a fence")?,
                timestamps: device.create_query_pool(&timestamps, None).checked("make a query pool")?,
                is_hung: Cell::new(false),
                device,
                support,
                instance,
            })
        }
    }

    /// Takes charge of what a `create_*` call gave, and fails if the validation layer objected to it.
    pub fn own<T: Copy>(
        self: &Rc<Self>,
        action: &str,
        created: VkResult<T>,
        destroy: Destroy<T>,
    ) -> Result<Owned<T>> {
        let owned = created.map(|handle| Owned { handle, context: self.clone(), destroy });
        self.check_validation()?;
        owned.checked(action)
    }

    /// Runs the commands that `record` adds, after all earlier ones, and waits for them.
    pub fn submit(&self, record: impl FnOnce(&ash::Device, vk::CommandBuffer)) -> Result<()> {
        self.submit_within(Duration::MAX, record).map(drop)
    }

    pub fn submit_timed(
        &self,
        call: &Call<Vulkan>,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<Duration> {
        let mut ticks = [0u64; 2];
        // SAFETY: the pool has two queries, which are reset, written, and read once the submission has ended.
        unsafe {
            let has_ended = self.submit_within(call.timeout, |device, commands| {
                device.cmd_reset_query_pool(commands, self.timestamps, 0, 2);
                device.cmd_write_timestamp(
                    commands,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    self.timestamps,
                    0,
                );
                record(device, commands);
                device.cmd_write_timestamp(
                    commands,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    self.timestamps,
                    1,
                );
            })?;
            if !has_ended {
                return Err(call.timed_out());
            }
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            self.device
                .get_query_pool_results(self.timestamps, 0, &mut ticks, flags)
                .checked("read its clock")?;
        }
        let nanoseconds =
            ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(self.support.limits.timestamp_period);
        Ok(Duration::from_nanos(nanoseconds as u64))
    }

    /// Whether the commands ended in time.
    fn submit_within(
        &self,
        timeout: Duration,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<bool> {
        let Context { device, commands, fence, .. } = self;
        // SAFETY: the command buffer and the fence are idle, as every submission is waited for.
        unsafe {
            device.begin_command_buffer(*commands, &Default::default()).checked("record commands")?;
            record(device, *commands);
            device.cmd_pipeline_barrier(
                *commands,
                vk::PipelineStageFlags::ALL_COMMANDS,
                vk::PipelineStageFlags::ALL_COMMANDS | vk::PipelineStageFlags::HOST,
                vk::DependencyFlags::empty(),
                &[vk::MemoryBarrier::default()
                    .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                    .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)],
                &[],
                &[],
            );
            device.end_command_buffer(*commands).checked("record commands")?;
            self.check_validation()?;
            let submission = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(commands));
            device.queue_submit(self.queue, &[submission], *fence).checked("submit commands")?;
            match device.wait_for_fences(&[*fence], true, timeout.as_nanos().try_into().unwrap_or(u64::MAX)) {
                Err(vk::Result::TIMEOUT) => {
                    self.is_hung.set(true);
                    return Ok(false);
                }
                waited => waited.checked("finish the commands")?,
            }
            device.reset_fences(&[*fence]).checked("reset a fence")?;
            // The layer delivers what native print wrote when it sees the queue idle.
            device.queue_wait_idle(self.queue).checked("finish the commands")?;
        }
        self.check_validation().map(|()| true)
    }

    fn check_validation(&self) -> Result<()> {
        let errors = std::mem::take(&mut self.instance.messages().errors);
        if errors.is_empty() {
            return Ok(());
        }
        Err(errors.into_iter().fold(error::invalid("the Vulkan validation layer objects"), Diagnostic::note))
    }

    pub fn take_printed(&self) -> Vec<String> {
        std::mem::take(&mut self.instance.messages().printed)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every other object of the device held this context, so it is gone; the queue is idle.
        unsafe {
            self.device.destroy_query_pool(self.timestamps, None);
            self.device.destroy_fence(self.fence, None);
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_device(None);
        }
    }
}

impl Instance {
    fn new(options: &DeviceOptions) -> Result<Instance> {
        // SAFETY: the library is the system's Vulkan loader.
        let entry = unsafe { ash::Entry::load() }
            .map_err(|_| error::unavailable("the Vulkan loader is not installed"))?;
        let application =
            vk::ApplicationInfo::default().application_name(c"krun").api_version(vk::API_VERSION_1_3);
        let mut description = vk::InstanceCreateInfo::default().application_info(&application);

        let (layers, extensions) = ([LAYER.as_ptr()], [ash::ext::debug_utils::NAME.as_ptr()]);
        let enabled = [vk::ValidationFeatureEnableEXT::DEBUG_PRINTF];
        let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&enabled);
        let setting = |name, ty, value: &'static u32| vk::LayerSettingEXT {
            value_count: 1,
            p_values: std::ptr::from_ref(value).cast(),
            ..vk::LayerSettingEXT::default().layer_name(LAYER).setting_name(name).ty(ty)
        };
        let settings = [
            setting(c"printf_buffer_size", vk::LayerSettingTypeEXT::UINT32, &PRINTF_BUFFER_BYTES),
            // By default the layer stops repeating a message, and to it all printed lines are one message.
            setting(c"enable_message_limit", vk::LayerSettingTypeEXT::BOOL32, &vk::FALSE),
        ];
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
        use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
        let messages = Box::<Mutex<Messages>>::default();
        let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR | Severity::INFO)
            .message_type(
                vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION | vk::DebugUtilsMessageTypeFlagsEXT::GENERAL,
            )
            .pfn_user_callback(Some(receive))
            .user_data(std::ptr::from_ref(&*messages).cast_mut().cast());
        // Without one from the start, the layer writes to stdout.
        let mut early_listener = listener;
        let is_layered = options.validate || options.native_print;
        if is_layered {
            description = description
                .enabled_layer_names(&layers)
                .enabled_extension_names(&extensions)
                .push_next(&mut early_listener);
        }
        if options.native_print {
            description = description.push_next(&mut features).push_next(&mut settings);
        }

        // SAFETY: the description is complete.
        let api = unsafe { entry.create_instance(&description, None) }.map_err(|status| {
            error::unavailable(match status {
                vk::Result::ERROR_LAYER_NOT_PRESENT => "the Vulkan validation layer is not installed".into(),
                _ => format!("no Vulkan driver was found ({status:?})"),
            })
        })?;
        let mut instance = Instance { api, messenger: None, messages, entry };
        if is_layered {
            let utils = ash::ext::debug_utils::Instance::new(&instance.entry, &instance.api);
            // SAFETY: the boxed messages outlive the messenger.
            let messenger = unsafe { utils.create_debug_utils_messenger(&listener, None) };
            instance.messenger = Some((utils, messenger.checked("listen to the validation layer")?));
        }
        Ok(instance)
    }

    fn messages(&self) -> std::sync::MutexGuard<'_, Messages> {
        self.messages.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the device, if there was one, is gone.
        unsafe {
            if let Some((utils, messenger)) = &self.messenger {
                utils.destroy_debug_utils_messenger(*messenger, None);
            }
            self.api.destroy_instance(None);
        }
    }
}

unsafe extern "system" fn receive(
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes a valid record, and the pointer that `Instance::new` gave it.
    let (id, text, messages) = unsafe {
        ((*data).message_id_number, (*data).message_as_c_str(), &*messages.cast::<Mutex<Messages>>())
    };
    let (Some(text), Ok(mut messages)) = (text.map(CStr::to_string_lossy), messages.lock()) else {
        return vk::FALSE;
    };
    if id == PRINTF_MESSAGE_ID {
        let line = text.split_once("DebugPrintf:\n").map_or(&*text, |(_, line)| line);
        messages.printed.push(line.strip_suffix('\n').unwrap_or(line).into());
    } else if severity == vk::DebugUtilsMessageSeverityFlagsEXT::ERROR
        && kind == vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION
    {
        messages.errors.push(text.trim_end().into());
    }
    vk::FALSE
}
