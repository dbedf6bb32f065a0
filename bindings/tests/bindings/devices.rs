//! GPU suspension, with ggml's CPU back end as the GPU.
#![cfg(feature = "ggml")]

use sidetalk::Device;
use sidetalk_bindings::{DeviceStatus, NativeTranslator, RuntimeOptions};

use super::{DEFAULT_OPTIONS, ONE_THREAD, STARTER_PATH, TestChat};

const TEXT: &str = "The house is old, and the garden is small.";

fn create_gpu_chat() -> TestChat {
    let options = RuntimeOptions { device: Device::GgmlCpu, ..ONE_THREAD };
    TestChat::with_translator(NativeTranslator::from_path(STARTER_PATH.into(), options).unwrap())
}

#[test]
fn background_moves_running_job_to_cpu() {
    let (mut chat, mut cpu_chat) = (create_gpu_chat(), TestChat::new());
    let gate = chat.start_and_block("a1", TEXT, DEFAULT_OPTIONS);
    assert!(matches!(chat.translator.get_device_status(), DeviceStatus::OnGpu { .. }));
    chat.translator.set_background(true);
    drop(gate);
    cpu_chat.send_message("a1", TEXT, DEFAULT_OPTIONS);
    let mut actual = chat.receive_response().1.unwrap();
    let expected = cpu_chat.receive_response().1.unwrap();
    // The back ends round differently, and the confidence derives from log-probabilities.
    assert!((actual.confidence - expected.confidence).abs() < 0.05, "{actual:?}");
    actual.confidence = expected.confidence;
    assert_eq!(actual, expected);
    assert_eq!(chat.translator.get_device_status(), DeviceStatus::Left);
}

#[test]
fn entering_foreground_keeps_disallowed_gpu_suspended() {
    let mut chat = create_gpu_chat();
    chat.translator.set_gpu_allowed(false);
    chat.translator.set_background(true);
    chat.translator.set_background(false);
    assert_eq!(chat.translator.get_device_status(), DeviceStatus::Left);
    chat.translator.set_gpu_allowed(true);
    chat.send_message("a1", TEXT, DEFAULT_OPTIONS);
    chat.assert_responses(&[("a1", None)]);
    assert!(matches!(chat.translator.get_device_status(), DeviceStatus::OnGpu { .. }));
}
