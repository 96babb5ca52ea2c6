//! Handing a target to libFuzzer, which `.ci/fuzz` links in.
//!
//! The crates that wrap it would have Wasmtime built again: libfuzzer-sys by a feature of `cc`, and bolero by
//! `RUSTFLAGS`.

#![allow(unsafe_code, reason = "libFuzzer is a C library")]

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_uint};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs, process, ptr, slice};

use super::mutate::{self, Mutator};

type TestOne = unsafe extern "C" fn(*const u8, usize) -> c_int;

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(argc: *mut c_int, argv: *mut *const *const c_char, test_one: TestOne) -> c_int;
    fn LLVMFuzzerMutate(data: *mut u8, size: usize, max_size: usize) -> usize;
}

// libFuzzer's callbacks get no context, and come on the thread that started it.
thread_local! {
    static CHECK: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
    static WORDS: Cell<&'static str> = const { Cell::new("") };
}

/// Keeps its corpus in the current folder, and takes libFuzzer's flags from `LIBFUZZER_FLAGS`.
pub(super) fn run_and_exit<F: FnMut(&[u8]) -> bool>(words: &'static str, seeds: &[impl AsRef<[u8]>], check: &mut F) {
    fs::create_dir_all("corpus").unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    let entry = |word: &str| format!("\"{}\"\n", String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}"))));
    fs::write("words", String::from_iter(mutate::dictionary(words).map(entry))).unwrap();

    let line = format!("fuzz -dict=words {} corpus", env::var("LIBFUZZER_FLAGS").unwrap_or_default());
    let arguments = Vec::from_iter(line.split_whitespace().map(|argument| CString::new(argument).unwrap()));
    let argv = Vec::from_iter(arguments.iter().map(|argument| argument.as_ptr()).chain([ptr::null()]));
    CHECK.set(ptr::from_mut(check).cast());
    WORDS.set(words);
    // SAFETY: the arguments and `check` outlive the call, and `test_one` is for the type of `check`.
    process::exit(unsafe { LLVMFuzzerRunDriver(&mut (arguments.len() as c_int), &mut argv.as_ptr(), test_one::<F>) })
}

/// Aborts after a panic, which makes libFuzzer save the input.
unsafe extern "C" fn test_one<F: FnMut(&[u8]) -> bool>(data: *const u8, size: usize) -> c_int {
    // SAFETY: `CHECK` points to an `F` that nothing else uses meanwhile, and libFuzzer allocates even an empty input.
    let (check, input) = unsafe { (&mut *CHECK.get().cast::<F>(), slice::from_raw_parts(data, size)) };
    catch_unwind(AssertUnwindSafe(|| check(input))).map_or_else(|_| process::abort(), |_| 0)
}

/// libFuzzer finds this by its name, and asks it for each new input.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerCustomMutator(data: *mut u8, size: usize, max_size: usize, seed: c_uint) -> usize {
    // SAFETY: `data` holds `size` bytes, and has room for `max_size`.
    unsafe {
        let edited = Mutator::new(seed.into(), WORDS.get()).tree(slice::from_raw_parts(data, size));
        let Some(edited) = edited.filter(|edited| (1..=max_size).contains(&edited.len())) else {
            return LLVMFuzzerMutate(data, size, max_size);
        };
        data.copy_from_nonoverlapping(edited.as_ptr(), edited.len());
        edited.len()
    }
}
