//! Mapping and unmapping a model file.

use std::io::Write;
use std::os::fd::AsRawFd;

use sidetalk_bindings::NativeTranslator;
use sidetalk_bindings::SidetalkError::{InvalidArgument, InvalidModel, UnreadableModel};

use super::{DEFAULT_OPTIONS, ONE_THREAD, STARTER_PATH, TestChat};

#[test]
fn maps_model_at_four_byte_aligned_offset() {
    const OFFSET: i64 = 4100;
    let model = std::fs::read(STARTER_PATH).unwrap();
    let mut archive = tempfile::tempfile().unwrap();
    archive.write_all(&[&[7; OFFSET as usize][..], &model, &[7; 9]].concat()).unwrap();
    let (descriptor, length) = (archive.as_raw_fd(), model.len() as i64);
    let open = |descriptor, offset, length| {
        NativeTranslator::from_descriptor(descriptor, offset, length, ONE_THREAD)
    };

    assert!(matches!(open(-1, OFFSET, length), Err(InvalidArgument(_))));
    assert!(matches!(open(descriptor, OFFSET, -1), Err(InvalidArgument(_))));
    assert!(matches!(open(descriptor, OFFSET + 1, length), Err(InvalidArgument(_))));
    assert!(matches!(open(descriptor, 0, length), Err(InvalidModel(_))));
    assert!(matches!(open(descriptor, OFFSET, length + 10), Err(InvalidModel(_))));
    assert!(matches!(open(i32::MAX, OFFSET, length), Err(UnreadableModel(_))));

    let embedded = TestChat::with_translator(open(descriptor, OFFSET, length).unwrap());
    drop(archive);
    let responses = [embedded, TestChat::new()].map(|mut chat| {
        chat.send_message("a1", "The house is old.", DEFAULT_OPTIONS);
        chat.receive_response().1.unwrap()
    });
    assert_eq!(responses[0], responses[1]);
}

#[test]
#[cfg(target_os = "linux")]
fn unmaps_model_on_close_and_on_last_drop() {
    use std::time::{Duration, Instant};

    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(STARTER_PATH, &copy).unwrap();
    let path = copy.path().to_str().unwrap();
    let is_mapped = || std::fs::read_to_string("/proc/self/maps").unwrap().contains(path);
    let teardowns: [fn(TestChat) -> Option<TestChat>; 2] = [
        |chat| {
            chat.translator.shut_down();
            Some(chat)
        },
        |_| None,
    ];
    for teardown in teardowns {
        let mut chat = TestChat::with_translator(
            NativeTranslator::from_path(path.into(), ONE_THREAD).unwrap(),
        );
        chat.send_message("a1", "The house is old.", DEFAULT_OPTIONS);
        assert!(is_mapped());
        let (_handles, start) = (teardown(chat), Instant::now());
        while is_mapped() {
            assert!(start.elapsed() < super::TEST_TIMEOUT);
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
