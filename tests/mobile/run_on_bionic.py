"""Runs translate.c and the Android library on Android's libc, in a CPU emulator.

usage: run_on_bionic.py MODEL LIBRARY DRIVER
"""

import sys

from emulite import AndroidEmulator64

GUEST_MODEL_PATH = "/data/local/tmp/starter.gguf"

model_path, library_path, driver_path = sys.argv[1:]
emulator = AndroidEmulator64()
emulator.map_file(guest_path=GUEST_MODEL_PATH, host_path=model_path)
emulator.load_library(library_path)
driver = emulator.load_library(driver_path)
address = driver.call_symbol("translate_greeting", GUEST_MODEL_PATH, len(GUEST_MODEL_PATH))
assert address, "translate_greeting failed"
translation = emulator.pointer(address).read_cstr()
print(translation)
assert "Morgen" in translation
