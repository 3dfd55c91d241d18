//! A QEMU plugin that counts how often each instruction of a single-threaded program runs.
//!
//! At the end it writes a line `ADDRESS COUNT` for each to QEMU's log (`-d plugin -D FILE`).

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Handle = *mut c_void;

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Handle,
        callback: extern "C" fn(c_uint, &AtomicU64),
        flags: c_int,
        count: &'static AtomicU64,
    );
    fn qemu_plugin_register_atexit_cb(id: u64, callback: extern "C" fn(u64, Handle), data: Handle);
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_vaddr(instruction: Handle) -> u64;
    fn qemu_plugin_outs(text: *const c_char);
}

/// The count and the addresses of each block that QEMU has translated.
static BLOCKS: Mutex<Vec<(&AtomicU64, Vec<u64>)>> = Mutex::new(Vec::new());

#[unsafe(export_name = "qemu_plugin_version")]
static VERSION: c_int = 1;

#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install(id: u64, _: Handle, _: c_int, _: Handle) -> c_int {
    // SAFETY: the id is the one that QEMU has just given.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
        qemu_plugin_register_atexit_cb(id, finished, std::ptr::null_mut());
    }
    0
}

unsafe extern "C" fn translated(_: u64, block: Handle) {
    let count = Box::leak(Box::default());
    // SAFETY: QEMU keeps the block alive during this call.
    let addresses = unsafe {
        qemu_plugin_register_vcpu_tb_exec_cb(block, executed, 0, count);
        let address = |index| qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(block, index));
        (0..qemu_plugin_tb_n_insns(block)).map(address).collect()
    };
    BLOCKS.lock().unwrap().push((count, addresses));
}

extern "C" fn executed(_: c_uint, count: &AtomicU64) {
    count.store(count.load(Relaxed) + 1, Relaxed);
}

extern "C" fn finished(_: u64, _: Handle) {
    let mut counts = BTreeMap::<u64, u64>::new();
    for (count, addresses) in BLOCKS.lock().unwrap().iter() {
        addresses.iter().for_each(|&at| *counts.entry(at).or_default() += count.load(Relaxed));
    }
    let lines: String = counts.iter().map(|(at, count)| format!("{at:#x} {count}\n")).collect();
    let text = CString::new(lines).expect("numbers have no zero byte");
    // SAFETY: the text outlives the call.
    unsafe { qemu_plugin_outs(text.as_ptr()) }
}
