// Translates from Dart's FFI without blocking the event loop.
// Usage: dart run translate.dart LIBRARY
//
// An app would generate these declarations with package:ffigen, and allocate with package:ffi.

import 'dart:async';
import 'dart:convert';
import 'dart:ffi';

typedef Text = Pointer<Uint8>;
typedef NativeHandle = Pointer<Void>;
typedef ErrorSlot = Pointer<Pointer<NativeError>>;
typedef Notifier = Void Function(NativeHandle);

final class NativeError extends Struct {
  @Int32()
  external int code;
  external Text message;
}

final class StringList extends Struct {
  external Pointer<Text> items;
  @Size()
  external int count;
}

final class Translation extends Struct {
  @Int32()
  external int status;
  external Text text, from, to, warnings;
  @Double()
  external double confidence;
  external Text json;
}

final class Update extends Struct {
  @Bool()
  external bool isFinal;
  external Text settled, tentative;
  external Pointer<Translation> translations;
  @Size()
  external int translationCount;
  external Text reportJson;
}

/// Allocates with the C library's `malloc`, and frees everything at once.
class Arena {
  static final _process = DynamicLibrary.process();
  static final _malloc = _process.lookupFunction<NativeHandle Function(Size), NativeHandle Function(int)>('malloc');
  static final _free = _process.lookupFunction<Void Function(NativeHandle), void Function(NativeHandle)>('free');
  final _allocations = <NativeHandle>[];

  Pointer<T> allocateBytes<T extends NativeType>(int count) => (_allocations..add(_malloc(count))).last.cast();

  Text encodeText(String text) {
    final bytes = [...utf8.encode(text), 0];
    return allocateBytes<Uint8>(bytes.length)..asTypedList(bytes.length).setAll(0, bytes);
  }

  StringList encodeList(List<String> texts) {
    final items = allocateBytes<Text>(texts.length * sizeOf<Text>());
    for (final (index, text) in texts.indexed) {
      items[index] = encodeText(text);
    }
    return Struct.create<StringList>()
      ..items = items
      ..count = texts.length;
  }

  void freeAll() => _allocations.forEach(_free);
}

String decodeText(Text text) {
  var length = 0;
  while (text[length] != 0) {
    length++;
  }
  return utf8.decode(text.asTypedList(length));
}

class Translator {
  final DynamicLibrary _library;
  late final NativeHandle _handle;

  late final _openStarter = _library
      .lookupFunction<NativeHandle Function(Text, ErrorSlot), NativeHandle Function(Text, ErrorSlot)>(
        'sidetalk_translator_open_starter',
      );
  late final _submitTexts = _library
      .lookupFunction<
        NativeHandle Function(NativeHandle, StringList, Text, StringList, Text, ErrorSlot),
        NativeHandle Function(NativeHandle, StringList, Text, StringList, Text, ErrorSlot)
      >('sidetalk_translator_submit_texts');
  late final _setNotifier = _library
      .lookupFunction<
        Void Function(NativeHandle, Pointer<NativeFunction<Notifier>>, NativeHandle),
        void Function(NativeHandle, Pointer<NativeFunction<Notifier>>, NativeHandle)
      >('sidetalk_call_set_notifier');
  late final _waitForUpdate = _library
      .lookupFunction<
        Pointer<Update> Function(NativeHandle, Int32, ErrorSlot),
        Pointer<Update> Function(NativeHandle, int, ErrorSlot)
      >('sidetalk_call_wait');

  Translator.starter(this._library) {
    _handle = _callChecked((_, error) => _openStarter(nullptr, error));
  }

  Future<List<String>> translate(List<String> texts, String from, String to) async {
    final call = _callChecked(
      (arena, error) =>
          _submitTexts(_handle, arena.encodeList(texts), arena.encodeText(from), arena.encodeList([to]), nullptr, error),
    );
    final ready = Completer<void>();
    final notifier = NativeCallable<Notifier>.listener((NativeHandle _) => ready.complete());
    try {
      _setNotifier(call, notifier.nativeFunction, nullptr);
      await ready.future;
      final update = _callChecked((_, error) => _waitForUpdate(call, 0, error));
      final Update(:translations, :translationCount) = update.ref;
      final results = List.generate(translationCount, (index) => decodeText(translations[index].text));
      _freeObject('update', update);
      return results;
    } finally {
      _freeObject('call', call);
      notifier.close();
    }
  }

  void close() => _freeObject('translator', _handle);

  void _freeObject(String kind, Pointer pointer) =>
      _library.lookupFunction<Void Function(Pointer), void Function(Pointer)>('sidetalk_${kind}_free')(pointer);

  T _callChecked<T>(T Function(Arena, ErrorSlot) call) {
    final arena = Arena();
    final slot = arena.allocateBytes<Pointer<NativeError>>(sizeOf<Pointer>());
    final result = call(arena, slot), error = slot.value;
    arena.freeAll();
    if (error == nullptr) return result;
    final message = decodeText(error.ref.message);
    _freeObject('error', error);
    throw Exception(message);
  }
}

Future<void> main(List<String> arguments) async {
  final translator = Translator.starter(DynamicLibrary.open(arguments.single));
  (await translator.translate(['Good morning! ☀️', 'The door is open.'], 'en', 'de')).forEach(print);
  try {
    await translator.translate(['Hello'], 'en', 'ja');
  } on Exception catch (error) {
    print(error);
  }
  translator.close();
}
