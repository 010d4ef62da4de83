//! What the kernel driver says about the GPUs, with no runtime needed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::{io, ptr, slice};

use wavetap_hw::{CuBitmap, Topology, Units, UnknownTarget};
use wavetap_kfd_abi::{Plain, Pointer, Request, drm, kfd as abi};
use wavetap_session::Hardware;

pub const DEVICE: &str = "/dev/kfd";
const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

/// One entry of the driver's topology.
#[derive(Clone, Debug)]
pub struct Node {
    properties: BTreeMap<String, u64>,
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

/// The version of the driver's interface, as major and minor.
pub fn interface_version() -> io::Result<(u32, u32)> {
    let mut version = abi::Version::default();
    // SAFETY: the request is the ioctl's, and holds no pointer.
    unsafe { ioctl(&open()?, abi::AMDKFD_IOC_GET_VERSION, &mut version) }?;
    Ok((version.major_version, version.minor_version))
}

/// The GPUs that the runtime will find, in its order.
///
/// The driver lists all of the machine's GPUs, even in a container that was given only some. The
/// runtime skips the others and numbers the rest without gaps, so its node numbers are not the
/// driver's. Only `gpu_id` means the same to both.
pub fn gpus() -> Vec<Node> {
    let mut gpus = Vec::new();
    for number in 0.. {
        if File::open(format!("{NODES}/{number}/gpu_id")).is_err() {
            break;
        }
        // The driver refuses to describe a GPU that the device cgroup forbids. A CPU has id 0.
        if let Some(node) = Node::read(number)
            && node.gpu_id != 0
            && !node.is_withheld()
        {
            gpus.push(node);
        }
    }
    gpus
}

impl Node {
    fn read(number: u32) -> Option<Self> {
        let text = fs::read_to_string(format!("{NODES}/{number}/properties")).ok()?;
        let property = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.to_owned(), value.trim().parse().ok()?))
        };
        let gpu_id =
            fs::read_to_string(format!("{NODES}/{number}/gpu_id")).ok()?.trim().parse().ok()?;
        Some(Self { gpu_id, properties: text.lines().filter_map(property).collect() })
    }

    /// Whether the runtime skips this GPU. On any other failure to open it, the runtime gives up.
    fn is_withheld(&self) -> bool {
        let errno = self.open_render_node().err().and_then(|error| error.raw_os_error());
        matches!(errno, Some(libc::ENOENT | libc::EPERM))
    }

    /// Everything that the driver says about the node, by name.
    pub fn properties(&self) -> &BTreeMap<String, u64> {
        &self.properties
    }

    /// The version of the command processor's firmware. Higher bits mark variants of one version,
    /// and the runtime drops them too.
    pub fn firmware(&self) -> u64 {
        self.get("fw_version") & 0x3ff
    }

    pub fn firmware_supports_debugging(&self) -> bool {
        self.get("capability") & u64::from(abi::HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED) != 0
    }

    /// The processor name, such as `gfx90a` for version 90010.
    pub fn target(&self) -> String {
        let version = self.get("gfx_target_version");
        format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100)
    }

    /// The driver does not tell the rate of the GPU's real-time clock, so the caller does, or gives 0.
    pub fn hardware(&self, timestamp_hz: u64) -> Result<Hardware, UnknownTarget> {
        let count = |name| self.get(name).max(1) as u32;
        let topology = Topology {
            target: self.target().parse()?,
            xcc_count: count("num_xcc"),
            se_count: (count("array_count") / count("simd_arrays_per_engine")).max(1),
            sa_per_se: count("simd_arrays_per_engine"),
            cu_count: count("simd_count") / count("simd_per_cu"),
            timestamp_hz,
        };
        Ok(Hardware { topology, units: self.units(topology) })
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

    /// Whether this GPU is one of several into which a physical one has been divided.
    pub(crate) fn is_partition(&self) -> bool {
        let own_units = self.get("simd_count") / self.get("simd_per_cu").max(1);
        self.device_info().is_ok_and(|package| u64::from(package.cu_active_number) > own_units)
    }

    /// The working units of this GPU, as far as the driver tells them.
    fn units(&self, topology: Topology) -> Units {
        let Ok(info) = self.device_info() else { return Units::new(topology, None) };
        // The bitmap is always that of the package's first XCC, which only partition 0 has. The
        // driver puts a partition's number in the PCI function of its location.
        let is_later_partition = self.is_partition() && self.get("location_id") & 0b111 != 0;
        Units::new(topology, (!is_later_partition).then_some(info.cu_bitmap))
    }

    /// Which compute units of the package's first XCC are not fused off.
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
