//! The C library functions that this library replaces. Each passes on what is not the driver's.
//!
//! On x86-64 and AArch64 Linux, variadic arguments travel as fixed ones do, so `open` and `ioctl`
//! are declared with the most that they take. Each function's contract is the C library's.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr};

use libc::{DIR, FILE, dirent64};
use wavetap_kfd_abi::{Request, drm, kfd};

use crate::abi::Call;
use crate::driver::{Driver, Node, lock};
use crate::sysfs::{self, Content};
use crate::topology::FIRST_RENDER_MINOR;
use crate::{Errno, render};

/// Calls the definition of a function that this library's hides.
macro_rules! next {
    ($name:ident($($argument:expr),*) as $type:ty) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        if NEXT.load(SeqCst).is_null() {
            let name = concat!(stringify!($name), "\0");
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), SeqCst);
        }
        mem::transmute::<*mut c_void, $type>(NEXT.load(SeqCst))($($argument),*)
    }};
}

/// Defines a hook, and the same under its large-file name.
macro_rules! hooks {
    ($($name:ident),+: $parameters:tt -> $result:ty $body:block) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> $result $body
    )+};
}

hooks! { open, open64: (path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    // SAFETY: the arguments are the caller's, passed on unchanged.
    unsafe {
        match text(path).and_then(open_simulated) {
            Some(opened) => opened.unwrap_or_else(|errno| fail(errno, -1)),
            None => next!(open64(path, flags, mode) as unsafe extern "C" fn(_, _, ...) -> _),
        }
    }
}}

hooks! { fopen, fopen64: (path: *const c_char, mode: *const c_char) -> *mut FILE {
    // SAFETY: the arguments are the caller's, and the descriptor is new.
    unsafe {
        if matches!(text(path).and_then(sysfs_file), Some(Content::Denied)) {
            return denied_stream();
        }
        match text(path).and_then(open_simulated) {
            Some(Ok(descriptor)) => libc::fdopen(descriptor, c"r".as_ptr()),
            Some(Err(errno)) => fail(errno, ptr::null_mut()),
            None => next!(fopen64(path, mode) as unsafe extern "C" fn(_, _) -> _),
        }
    }
}}

hooks! { stat, stat64: (path: *const c_char, status: *mut libc::stat) -> c_int {
    // SAFETY: the arguments are the caller's, and a `stat` may be all zeros.
    unsafe {
        match text(path).filter(|path| sysfs::covers(path)).map(sysfs_mode) {
            Some(Some(mode)) => {
                status.write(mem::zeroed());
                (*status).st_mode = mode;
                0
            }
            Some(None) => fail(libc::ENOENT, -1),
            None => libc::fstatat(libc::AT_FDCWD, path, status, 0),
        }
    }
}}

hooks! { ioctl: (descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let is_gpu_request = matches!(Request(request as u32).driver(), kfd::DRIVER | drm::DRIVER);
    let Some((driver, node)) = is_gpu_request.then(|| node_of(descriptor)).flatten() else {
        // SAFETY: the arguments are the caller's, passed on unchanged.
        return unsafe {
            next!(ioctl(descriptor, request, argument) as unsafe extern "C" fn(_, _, ...) -> _)
        };
    };
    // SAFETY: the real driver asks the same of the argument.
    let call = unsafe { Call::new(Request(request as u32), argument) };
    let result = call.and_then(|mut call| match node {
        Node::Kfd => crate::ioctl::answer(driver, &mut call),
        Node::Render(gpu) => render::answer(driver, gpu, &mut call).map(|()| 0),
        Node::Buffer(_) => Err(libc::ENOTTY),
    });
    result.unwrap_or_else(|errno| fail(errno, -1))
}}

hooks! { mmap, mmap64: (
    address: *mut c_void,
    bytes: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    let is_file = flags & libc::MAP_ANONYMOUS == 0;
    let Some((driver, _)) = is_file.then(|| node_of(descriptor)).flatten() else {
        let [protection, flags, descriptor] = [protection, flags, descriptor].map(i64::from);
        // SAFETY: the arguments are the caller's. Allocators call this, and `dlsym` allocates, so
        // it goes straight to the kernel.
        return unsafe {
            libc::syscall(libc::SYS_mmap, address, bytes, protection, flags, descriptor, offset)
        } as *mut c_void;
    };
    let fixed = (flags & libc::MAP_FIXED != 0).then_some(address);
    let devices = driver.devices();
    let mapping = devices.buffers.backing(offset as u64).ok_or(libc::EINVAL);
    // SAFETY: with `MAP_FIXED` the caller has given up what lies at the address.
    let shared = mapping.and_then(|mapping| unsafe { mapping.share(fixed, bytes, protection) });
    shared.unwrap_or_else(|errno| fail(errno, libc::MAP_FAILED))
}}

hooks! { mprotect: (address: *mut c_void, bytes: usize, protection: c_int) -> c_int {
    // The GPUs stand still meanwhile, or they could touch a page that has just been closed.
    let mut devices = Driver::running().map(Driver::devices);
    // SAFETY: the arguments are the caller's. As with `mmap`, allocators call this.
    let result = unsafe { libc::syscall(libc::SYS_mprotect, address, bytes, i64::from(protection)) };
    if let Some(devices) = devices.as_mut().filter(|_| result == 0) {
        let _ = devices.buffers.host_protected(&(address as u64..address as u64 + bytes as u64));
    }
    result as c_int
}}

/// Simulated directories that are open, by the address of the real stream that stands for each.
static LISTINGS: Mutex<BTreeMap<usize, Listing>> = Mutex::new(BTreeMap::new());
/// Their number, so that other directories need no lock.
static OPEN_LISTINGS: AtomicUsize = AtomicUsize::new(0);

struct Listing {
    names: std::collections::btree_set::IntoIter<&'static str>,
    entry: Box<dirent64>,
}

hooks! { opendir: (path: *const c_char) -> *mut DIR {
    // SAFETY: the argument is the caller's or a literal, and a `dirent64` may be all zeros.
    unsafe {
        let real = |path: *const c_char| next!(opendir(path) as unsafe extern "C" fn(_) -> *mut DIR);
        let Some(path) = text(path).filter(|path| sysfs::covers(path)) else { return real(path) };
        let names = Driver::start().and_then(|driver| driver.sysfs.folder(path));
        let Some(names) = names else { return fail(libc::ENOENT, ptr::null_mut()) };
        let stream = real(c"/".as_ptr());
        let listing = Listing { names: names.into_iter(), entry: Box::new(mem::zeroed()) };
        lock(&LISTINGS).insert(stream as usize, listing);
        OPEN_LISTINGS.fetch_add(1, SeqCst);
        stream
    }
}}

hooks! { readdir, readdir64: (stream: *mut DIR) -> *mut dirent64 {
    if OPEN_LISTINGS.load(SeqCst) > 0
        && let Some(Listing { names, entry }) = lock(&LISTINGS).get_mut(&(stream as usize))
    {
        let Some(name) = names.next() else { return ptr::null_mut() };
        entry.d_type = libc::DT_UNKNOWN;
        entry.d_name = std::array::from_fn(|at| *name.as_bytes().get(at).unwrap_or(&0) as c_char);
        return &raw mut **entry;
    }
    // SAFETY: the argument is the caller's, passed on unchanged.
    unsafe { next!(readdir64(stream) as unsafe extern "C" fn(_) -> _) }
}}

hooks! { closedir: (stream: *mut DIR) -> c_int {
    if OPEN_LISTINGS.load(SeqCst) > 0 && lock(&LISTINGS).remove(&(stream as usize)).is_some() {
        OPEN_LISTINGS.fetch_sub(1, SeqCst);
    }
    // SAFETY: the argument is the caller's, passed on unchanged.
    unsafe { next!(closedir(stream) as unsafe extern "C" fn(_) -> _) }
}}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    unsafe extern "C" {
        fn __cxa_atexit(handler: extern "C" fn(*mut c_void), data: usize, library: usize) -> c_int;
    }
    extern "C" fn at_exit(_: *mut c_void) {
        Driver::running().inspect(|driver| driver.devices().audit());
    }
    // SAFETY: this library is never unloaded. Registered this early and for no library, the
    // handler runs after the destructors of all, in which tools stop their traces.
    unsafe {
        libc::pthread_atfork(None, None, Some(Driver::forget));
        __cxa_atexit(at_exit, 0, 0);
    }
}

/// `None` for a path that is not the driver's. Real GPUs are hidden.
fn open_simulated(path: &str) -> Option<Result<c_int, Errno>> {
    let error = |errno| Err(io::Error::from_raw_os_error(errno));
    let opened = if path == "/dev/kfd" {
        match Driver::start() {
            Some(driver) if driver.devices().is_resetting() => error(libc::EINVAL),
            Some(driver) => driver.open(Node::Kfd),
            None => error(libc::ENOENT),
        }
    } else if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        match gpu_with_minor(minor) {
            Some((driver, gpu)) if driver.cards[gpu].is_denied => error(libc::EPERM),
            Some((driver, gpu)) if !driver.cards[gpu].is_hidden => driver.open(Node::Render(gpu)),
            _ => error(libc::ENOENT),
        }
    } else if sysfs::covers(path) {
        sysfs_file(path).map_or(error(libc::ENOENT), pipe_holding)
    } else if path.starts_with("/dev/accel/") {
        error(libc::ENOENT)
    } else {
        return None;
    };
    Some(opened.map_err(|error| error.raw_os_error().unwrap_or(libc::EIO)))
}

fn gpu_with_minor(minor: &str) -> Option<(&'static Driver, usize)> {
    let gpu = minor.parse::<usize>().ok()?.checked_sub(FIRST_RENDER_MINOR)?;
    let driver = Driver::start()?;
    (gpu < driver.cards.len()).then_some((driver, gpu))
}

fn sysfs_file(path: &str) -> Option<&'static Content> {
    if !sysfs::covers(path) {
        return None;
    }
    Driver::start()?.sysfs.file(path)
}

/// The type and the permissions of a file or folder, if it exists.
fn sysfs_mode(path: &str) -> Option<libc::mode_t> {
    if sysfs_file(path).is_some() {
        return Some(libc::S_IFREG | 0o444);
    }
    Driver::start()?.sysfs.folder(path).map(|_| libc::S_IFDIR | 0o555)
}

/// A pipe leaves nothing on disk, and each of the driver's files fits in its buffer.
fn pipe_holding(content: &Content) -> io::Result<c_int> {
    let (reader, mut writer) = io::pipe()?;
    match content {
        Content::Text(text) => writer.write_all(text.as_bytes()).map(|()| reader.into_raw_fd()),
        // Reading this end fails, though with `EBADF` where the real driver says `EPERM`.
        Content::Denied => Ok(writer.into_raw_fd()),
    }
}

/// A stream whose reads fail with `EPERM`, which is how the runtime knows to skip a node.
fn denied_stream() -> *mut FILE {
    /// glibc's `cookie_io_functions_t`.
    #[repr(C)]
    struct Functions {
        read: extern "C" fn(*mut c_void, *mut c_char, usize) -> isize,
        write_seek_and_close: [usize; 3],
    }
    unsafe extern "C" {
        fn fopencookie(cookie: *mut c_void, mode: *const c_char, with: Functions) -> *mut FILE;
    }
    extern "C" fn refuse(_: *mut c_void, _: *mut c_char, _: usize) -> isize {
        fail(libc::EPERM, -1)
    }
    let functions = Functions { read: refuse, write_seek_and_close: [0; 3] };
    // SAFETY: the mode is a C string, and glibc takes null for the functions that are left out.
    unsafe { fopencookie(ptr::null_mut(), c"r".as_ptr(), functions) }
}

fn node_of(descriptor: c_int) -> Option<(&'static Driver, Node)> {
    let driver = Driver::running()?;
    Some((driver, driver.node(descriptor)?))
}

/// # Safety
///
/// `path` is null or a C string that outlives the result.
unsafe fn text<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: by this function's contract.
    (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()
}

fn fail<T>(errno: Errno, result: T) -> T {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = errno };
    result
}
