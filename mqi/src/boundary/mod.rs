//! The one layer that trusts the caller: its pointers, its callbacks, and the signals of its process.

mod exports;

use std::{mem::MaybeUninit, panic::resume_unwind, ptr, thread};

use ferrymq_mqi_definitions::{Address, Field, MQCBC, MQGMO, MQMD, Order};

/// Memory of the caller's. Only a caller can make one, and the MQI has it promise that the memory is as long as
/// the verb's other parameters and the structure's version say. Every access here keeps within that.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Pointer(*mut u8);

/// A parameter, as its verb takes it.
pub trait Passed<T> {
    fn value(self) -> T;
}

/// A function that the caller registered.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Function(extern "C" fn(i32, *mut MQMD, *mut MQGMO, *mut u8, *mut MQCBC));

impl Pointer {
    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// `None` if it is null, unless nothing is asked for.
    pub(crate) fn read(self, length: usize) -> Option<Vec<u8>> {
        if length == 0 || self.is_null() {
            return (length == 0).then(Vec::new);
        }
        // SAFETY: it is not null, and the caller promised the length.
        Some(unsafe { std::slice::from_raw_parts(self.0, length) }.to_vec())
    }

    pub(crate) fn write(self, bytes: &[u8]) -> Option<()> {
        if bytes.is_empty() || self.is_null() {
            return bytes.is_empty().then_some(());
        }
        // SAFETY: as for `read`. The bytes are ours, so the two do not overlap.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.0, bytes.len()) };
        Some(())
    }

    /// Reads no further than a zero byte, which may end a short C string.
    pub(crate) fn read_terminated(self, most: usize) -> Option<Vec<u8>> {
        if self.is_null() {
            return None;
        }
        // SAFETY: the text has a terminator, or else `most` bytes.
        self.read(unsafe { libc::strnlen(self.0.cast(), most) })
    }

    pub(crate) fn plus(self, offset: usize) -> Self {
        if self.is_null() {
            self
        } else {
            Self(self.0.wrapping_add(offset))
        }
    }

    /// What a structure here leads to, by a pointer or else by an offset. It is null if by neither.
    pub(crate) fn follow(self, address: Address, offset: i32) -> Self {
        match address.0 {
            0 if offset != 0 && !self.is_null() => Self(self.0.wrapping_offset(offset as isize)),
            address => Self(ptr::with_exposed_provenance_mut(address)),
        }
    }
}

impl<T> Passed<T> for T {
    fn value(self) -> T {
        self
    }
}

/// A null one reads as -1, which is no handle, length or set of options.
macro_rules! by_reference {
    ($($number:ty),*) => {$(
        impl Passed<$number> for Pointer {
            fn value(self) -> $number {
                self.read(size_of::<$number>()).map_or(-1, |bytes| Field::get(&bytes, Order::NATIVE))
            }
        }
    )*};
}

by_reference!(i32, i64);

impl Function {
    pub fn at(address: Address) -> Option<Self> {
        let pointer: *const () = ptr::with_exposed_provenance(address.0);
        // SAFETY: it is not null, and the caller registered it as an MQCB_FUNCTION.
        (!pointer.is_null()).then(|| unsafe { std::mem::transmute::<*const (), Self>(pointer) })
    }

    pub fn call(
        self,
        connection: i32,
        md: Option<&mut MQMD>,
        options: Option<&mut MQGMO>,
        buffer: &mut [u8],
        context: &mut MQCBC,
    ) {
        let buffer = if buffer.is_empty() {
            ptr::null_mut()
        } else {
            buffer.as_mut_ptr()
        };
        (self.0)(
            connection,
            md.map_or(ptr::null_mut(), ptr::from_mut),
            options.map_or(ptr::null_mut(), ptr::from_mut),
            buffer,
            context,
        );
    }
}

/// Threads that `work` starts take no signals. A C program's handlers expect its own threads, and it may not
/// ignore the SIGPIPE that a broken connection raises.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    // SAFETY: both point to signal sets, and the first is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let outcome = work();
    // SAFETY: the call above filled it.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    outcome
}

/// Runs `work` on a new thread, while this one waits.
pub fn on_another_thread<T>(work: impl FnOnce() -> T) -> T {
    struct Lent<T>(T);
    // SAFETY: what is not `Send` in a verb is the caller's pointers, which any thread may follow. The lender
    // touches nothing until the work is done.
    unsafe impl<T> Send for Lent<T> {}

    let work = Lent(work);
    let run = move || {
        let whole = work;
        Lent(whole.0())
    };
    let joined = thread::scope(|scope| without_signals(|| scope.spawn(run)).join());
    joined.unwrap_or_else(|panic| resume_unwind(panic)).0
}
