//! Shared virtual memory: pages of the program's own that a GPU reaches at the host's address.
//!
//! HIP uses it for managed memory and for pinning, and the runtime for save areas. The pages never
//! move here, so the locations are only remembered. With XNACK off, as it always is here, a GPU
//! reaches only the ranges that it was given access to.

use std::ops::Range;
use std::sync::Mutex;

use rangemap::RangeMap;
use wavetap_kfd_abi::kfd::{self, KFD_IOCTL_SVM_LOCATION_UNDEFINED as UNDEFINED, SvmAttribute};

use crate::driver::lock;
use crate::topology::gpu_of;
use crate::{Errno, protection};

#[derive(Debug, Default)]
pub struct SharedRanges {
    attributes: RangeMap<u64, Attributes>,
    /// The host's readable pages, each with whether it is writable, as they were last looked up.
    ///
    /// The real driver hears when the host unmaps a page, and takes it from the GPU. Nothing tells
    /// the simulator, so it forgets this whenever new work starts, and looks again on demand.
    host_pages: Mutex<Option<RangeMap<u64, bool>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Attributes {
    preferred_location: u32,
    prefetch_location: u32,
    flags: u32,
    granularity: u32,
    /// A bit for each GPU that has access, and would move the pages to itself.
    access: u64,
    /// A bit for each GPU that has access, and leaves the pages where they are.
    access_in_place: u64,
}

const DEFAULTS: Attributes = Attributes {
    preferred_location: UNDEFINED,
    prefetch_location: UNDEFINED,
    flags: kfd::KFD_IOCTL_SVM_FLAG_HOST_ACCESS | kfd::KFD_IOCTL_SVM_FLAG_COHERENT,
    granularity: 9,
    access: 0,
    access_in_place: 0,
};

impl SharedRanges {
    /// Answers `AMDKFD_IOC_SVM` on a machine of `gpus` GPUs.
    pub fn answer(
        &mut self,
        request: kfd::Svm,
        attributes: &mut [SvmAttribute],
        gpus: usize,
    ) -> Result<(), Errno> {
        let end = request.start_addr.checked_add(request.size).ok_or(libc::EINVAL)?;
        let range = request.start_addr..end;
        if range.is_empty() {
            return Err(libc::EINVAL);
        }
        self.forget_host_pages();
        if !protection::is_mapped(&range) {
            return Err(libc::EFAULT);
        }
        match request.op {
            kfd::KFD_IOCTL_SVM_OP_SET_ATTR => self.set(range, attributes, gpus),
            kfd::KFD_IOCTL_SVM_OP_GET_ATTR => self.get(range, attributes, gpus),
            _ => Err(libc::EINVAL),
        }
    }

    /// Ends the sharing of addresses that now belong to something else.
    pub fn remove(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.attributes.remove(range);
        }
    }

    pub fn forget_host_pages(&self) {
        lock(&self.host_pages).take();
    }

    /// The addresses around `address` that `gpu` may read, and whether it may write them too.
    pub fn reachable(&self, address: u64, gpu: usize) -> Option<(Range<u64>, bool)> {
        let (shared, attributes) = self.attributes.get_key_value(&address)?;
        if (attributes.access | attributes.access_in_place) >> gpu & 1 == 0 {
            return None;
        }
        let mut host_pages = lock(&self.host_pages);
        let host_pages = host_pages
            .get_or_insert_with(|| protection::accessible(0..u64::MAX).into_iter().collect());
        let (mapped, &host_may_write) = host_pages.get_key_value(&address)?;
        let is_writable = host_may_write && attributes.flags & kfd::KFD_IOCTL_SVM_FLAG_GPU_RO == 0;
        Some((shared.start.max(mapped.start)..shared.end.min(mapped.end), is_writable))
    }

    fn set(
        &mut self,
        range: Range<u64>,
        changes: &[SvmAttribute],
        gpus: usize,
    ) -> Result<(), Errno> {
        for (part, mut attributes) in self.parts(&range) {
            for change in changes {
                attributes.apply(change, gpus)?;
            }
            self.attributes.insert(part, attributes);
        }
        Ok(())
    }

    /// Each answer is what holds for the whole range.
    fn get(&self, range: Range<u64>, asked: &mut [SvmAttribute], gpus: usize) -> Result<(), Errno> {
        let parts = self.parts(&range);
        let common_location = |one, other| if one == other { one } else { UNDEFINED };
        let mut common = parts[0].1;
        let mut flags_anywhere = 0;
        for (_, part) in parts {
            common.preferred_location =
                common_location(common.preferred_location, part.preferred_location);
            common.prefetch_location =
                common_location(common.prefetch_location, part.prefetch_location);
            common.granularity = common.granularity.min(part.granularity);
            common.access &= part.access;
            common.access_in_place &= part.access_in_place;
            common.flags &= part.flags;
            flags_anywhere |= part.flags;
        }
        for SvmAttribute { kind, value } in asked {
            match *kind {
                kfd::KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => *value = common.preferred_location,
                kfd::KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => *value = common.prefetch_location,
                kfd::KFD_IOCTL_SVM_ATTR_SET_FLAGS => *value = common.flags,
                kfd::KFD_IOCTL_SVM_ATTR_CLR_FLAGS => *value = !flags_anywhere,
                kfd::KFD_IOCTL_SVM_ATTR_GRANULARITY => *value = common.granularity,
                // The answer to this one takes the place of the question.
                kfd::KFD_IOCTL_SVM_ATTR_ACCESS => {
                    let bit = gpu_bit(*value, gpus)?;
                    if common.access_in_place & bit != 0 {
                        *kind = kfd::KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE;
                    } else if common.access & bit == 0 {
                        *kind = kfd::KFD_IOCTL_SVM_ATTR_NO_ACCESS;
                    }
                }
                _ => return Err(libc::EINVAL),
            }
        }
        Ok(())
    }

    /// Cuts `range` into the parts that have the same attributes.
    fn parts(&self, range: &Range<u64>) -> Vec<(Range<u64>, Attributes)> {
        let mut parts: Vec<_> = self.attributes.gaps(range).map(|gap| (gap, DEFAULTS)).collect();
        for (known, &attributes) in self.attributes.overlapping(range) {
            parts.push((known.start.max(range.start)..known.end.min(range.end), attributes));
        }
        parts
    }
}

impl Attributes {
    fn apply(
        &mut self,
        &SvmAttribute { kind, value }: &SvmAttribute,
        gpus: usize,
    ) -> Result<(), Errno> {
        match kind {
            kfd::KFD_IOCTL_SVM_ATTR_PREFERRED_LOC => self.preferred_location = value,
            kfd::KFD_IOCTL_SVM_ATTR_PREFETCH_LOC => self.prefetch_location = value,
            kfd::KFD_IOCTL_SVM_ATTR_SET_FLAGS => self.flags |= value,
            kfd::KFD_IOCTL_SVM_ATTR_CLR_FLAGS => self.flags &= !value,
            kfd::KFD_IOCTL_SVM_ATTR_GRANULARITY => self.granularity = value.min(0x3f),
            kfd::KFD_IOCTL_SVM_ATTR_ACCESS
            | kfd::KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE
            | kfd::KFD_IOCTL_SVM_ATTR_NO_ACCESS => {
                let bit = gpu_bit(value, gpus)?;
                self.access &= !bit;
                self.access_in_place &= !bit;
                if kind == kfd::KFD_IOCTL_SVM_ATTR_ACCESS {
                    self.access |= bit;
                } else if kind == kfd::KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE {
                    self.access_in_place |= bit;
                }
            }
            _ => return Err(libc::EINVAL),
        }
        Ok(())
    }
}

fn gpu_bit(gpu_id: u32, gpus: usize) -> Result<u64, Errno> {
    let gpu = gpu_of(gpu_id);
    if gpu < gpus { Ok(1 << gpu) } else { Err(libc::EINVAL) }
}
