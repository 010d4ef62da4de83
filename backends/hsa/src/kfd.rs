//! What the kernel driver says about the GPUs, with no runtime needed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::{io, ptr, slice};

use wavetap_hw::{CuBitmap, Topology, Units, UnknownTarget};
use wavetap_kfd_abi::{Plain, Pointer, Request, drm};
use wavetap_session::Hardware;

pub const DEVICE: &str = "/dev/kfd";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// One entry of the driver's topology.
#[derive(Clone, Debug)]
pub struct Node {
    properties: HashMap<String, u64>,
    /// What the driver's ioctls call it.
    pub(crate) gpu_id: u32,
}

/// Opens the driver as the runtime would.
pub fn open() -> io::Result<File> {
    File::options().read(true).write(true).open(DEVICE)
}

/// Makes an ioctl, and makes it again if a signal or a busy driver cut it short.
///
/// # Safety
///
/// `argument` is what `request` takes, and each pointer in it is valid for the count beside it.
pub(crate) unsafe fn ioctl<T: Plain>(
    device: &File,
    request: Request,
    argument: &mut T,
) -> io::Result<()> {
    const MOST_ATTEMPTS: usize = 100;
    assert_eq!(size_of::<T>(), request.argument_bytes());
    for _ in 0..MOST_ATTEMPTS {
        // SAFETY: the caller vouches for the argument, which has the size that the driver copies.
        if unsafe { libc::ioctl(device.as_raw_fd(), request.0.into(), ptr::from_mut(argument)) }
            >= 0
        {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        if !matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) {
            return Err(error);
        }
    }
    Err(io::Error::from_raw_os_error(libc::EAGAIN))
}

/// The GPUs whose nodes this process may read, in the runtime's order.
pub fn gpus() -> Vec<Node> {
    let exists = |number: &u32| File::open(format!("{NODES}/{number}/gpu_id")).is_ok();
    (0..)
        .take_while(exists)
        .filter_map(Node::read)
        .filter(|node| node.get("simd_count") > 0)
        .collect()
}

impl Node {
    pub fn read(number: u32) -> Option<Self> {
        let text = fs::read_to_string(format!("{NODES}/{number}/properties")).ok()?;
        let property = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_owned(), value.trim().parse().ok()?))
        };
        let gpu_id =
            fs::read_to_string(format!("{NODES}/{number}/gpu_id")).ok()?.trim().parse().ok()?;
        Some(Self { gpu_id, properties: text.lines().filter_map(property).collect() })
    }

    /// The processor name, such as `gfx90a` for version 90010.
    pub fn target(&self) -> String {
        let version = self.get("gfx_target_version");
        format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100)
    }

    pub fn hardware(&self) -> Result<Hardware, UnknownTarget> {
        let count = |name| self.get(name).max(1) as u32;
        let topology = Topology {
            target: self.target().parse()?,
            xcc_count: count("num_xcc"),
            se_count: (count("array_count") / count("simd_arrays_per_engine")).max(1),
            sa_per_se: count("simd_arrays_per_engine"),
            cu_count: count("simd_count") / count("simd_per_cu"),
            timestamp_hz: 0,
        };
        Ok(Hardware { topology, units: Units::new(topology, self.cu_bitmap().ok()) })
    }

    pub fn render_node(&self) -> PathBuf {
        format!("/dev/dri/renderD{}", self.get("drm_render_minor")).into()
    }

    /// The file that holds the GPU's performance level.
    pub fn power_level_file(&self) -> PathBuf {
        let minor = self.get("drm_render_minor");
        format!("/sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level").into()
    }

    pub fn power_level(&self) -> io::Result<String> {
        fs::read_to_string(self.power_level_file()).map(|level| level.trim().to_owned())
    }

    /// Which compute units are not fused off.
    pub fn cu_bitmap(&self) -> io::Result<CuBitmap> {
        Ok(self.device_info()?.cu_bitmap)
    }

    pub(crate) fn open_render_node(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.render_node())
    }

    fn device_info(&self) -> io::Result<drm::DeviceInfo> {
        let mut info = drm::DeviceInfo::default();
        let mut request = drm::Info {
            return_pointer: Pointer::to(slice::from_mut(&mut info)).cast(),
            return_size: size_of::<drm::DeviceInfo>() as u32,
            query: drm::AMDGPU_INFO_DEV_INFO,
            ..drm::Info::default()
        };
        // SAFETY: the driver writes at most `return_size` bytes of `info`.
        unsafe { ioctl(&self.open_render_node()?, drm::DRM_IOCTL_AMDGPU_INFO, &mut request) }?;
        Ok(info)
    }

    fn get(&self, name: &str) -> u64 {
        self.properties.get(name).copied().unwrap_or(0)
    }
}
