//! Reads the name of the CPU or SoC from the operating system.

use std::collections::BTreeSet;
use std::{env, fs};

pub(super) fn read_cpu_name() -> Option<String> {
    read_system_property()
        .or_else(|| parse_cpuinfo(&fs::read_to_string("/proc/cpuinfo").ok()?))
        .or_else(|| env::var("PROCESSOR_IDENTIFIER").ok())
}

/// Arm kernels may report no name, only the part number of each core.
fn parse_cpuinfo(cpuinfo: &str) -> Option<String> {
    let list_values = |key: &'static str| {
        let fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    };
    let name = list_values("Hardware").chain(list_values("model name")).next();
    name.map(str::to_owned).or_else(|| {
        let implementer = list_values("CPU implementer").next()?;
        let parts = Vec::from_iter(BTreeSet::from_iter(list_values("CPU part"))).join(" + ");
        Some(format!("Arm implementer {implementer}, part {parts}"))
    })
}

/// Android 12 introduced `ro.soc.model`.
#[cfg(target_os = "android")]
fn read_system_property() -> Option<String> {
    let mut value = [0u8; libc::PROP_VALUE_MAX as usize];
    #[allow(unsafe_code)]
    // SAFETY: the name is NUL-terminated, and at most `PROP_VALUE_MAX` bytes are written.
    unsafe {
        libc::__system_property_get(c"ro.soc.model".as_ptr(), value.as_mut_ptr().cast())
    };
    decode_property(&value)
}

/// iOS may deny the first key. The second is the device's model, such as `iPhone16,1`.
#[cfg(target_vendor = "apple")]
fn read_system_property() -> Option<String> {
    [c"machdep.cpu.brand_string", c"hw.machine"].into_iter().find_map(|key| {
        let mut value = [0u8; 128];
        let (mut length, no_input) = (value.len(), std::ptr::null_mut());
        #[allow(unsafe_code)]
        // SAFETY: `key` is NUL-terminated, and at most `length` bytes are written.
        unsafe {
            libc::sysctlbyname(key.as_ptr(), value.as_mut_ptr().cast(), &mut length, no_input, 0)
        };
        decode_property(&value)
    })
}

#[cfg(not(any(target_os = "android", target_vendor = "apple")))]
fn read_system_property() -> Option<String> {
    None
}

#[cfg(any(target_os = "android", target_vendor = "apple"))]
fn decode_property(buffer: &[u8]) -> Option<String> {
    let value = std::ffi::CStr::from_bytes_until_nul(buffer).ok()?.to_str().ok()?;
    (!value.is_empty()).then(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpuinfo_gives_soc_name_then_model_name_then_part_numbers() {
        let cores = "CPU implementer\t: 0x41\nCPU part\t: 0xd41\n\nCPU part\t: 0xd05\n".repeat(2);
        let cases = [
            ("model\t\t: 1\nmodel name\t: AMD EPYC\n".to_owned(), Some("AMD EPYC")),
            (format!("model name\t: ARMv8\n{cores}Hardware\t: SM8150\n"), Some("SM8150")),
            (cores, Some("Arm implementer 0x41, part 0xd05 + 0xd41")),
            (String::new(), None),
        ];
        for (cpuinfo, expected) in cases {
            assert_eq!(parse_cpuinfo(&cpuinfo).as_deref(), expected);
        }
    }
}
